"""review, discover, report and check --deep, on what classify wrote."""

import json
import random
import re
import shutil
import zipfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import chisquare

from shiwake.lib.clusters import NOISE, find_clusters
from shiwake.lib.errors import UserError
from shiwake.lib.index import unit
from shiwake.lib.mislabelled import find_mislabelled
from shiwake.lib.results import read_schema
from shiwake.lib.review import choose_rows
from shiwake.lib.rows import NO_CLASS, Labelled
from shiwake.lib.topics import discover
from tests import tiny
from tests.commands import run, write_labelled
from tests.data import read
from tests.reviews import AWKWARD, answered, classified, dump_of, edit, fill, rows_of, sheets_of

DUMP = dump_of(refund=60, delivery=60, login=60, device=50, weather=40)


@pytest.fixture
def results(tmp_path, tiny_model):
    return classified(tmp_path, tiny_model.folder, ["", *DUMP])


def table_of(texts, status="unknown"):
    rows = [{"row": i, "text": text, "status": status, "confidence": 1} for i, text in enumerate(texts)]
    return pa.Table.from_pylist(rows, read_schema(False))


def test_a_review_has_varied_unknown_rows_the_least_sure_ones_and_a_sample(results, tmp_path, tiny_model):
    run("review", results, "--out", out := tmp_path / "review.xlsx", "--budget", 50)
    rows, decided = rows_of(out), pq.read_table(results).to_pylist()
    picked = {why: [row for row in rows if row["why"] == why] for why in ("random sample", "unknown", "torn")}
    sure = sorted(row["confidence"] for row in decided if row["status"] == "known")

    assert [len(picked[why]) for why in ("random sample", "torn")] == [10, 10]
    assert len({row["text"] for row in rows}) == 50
    assert min(Counter(DUMP[row["text"]] for row in picked["unknown"])[x] for x in ("device", "weather")) >= 5
    assert all(decided[int(row["row"])]["confidence"] <= sure[120] for row in picked["torn"])
    for row in rows:
        source = decided[int(row["row"])]
        assert [row[x] for x in ("text", "id", "status")] == [source[x] for x in ("text", "id", "status")]
        assert row["label"] == "" and row["suggested"] == source["nearest_label"] != row["or else"]
        assert row["nearest training text"] in tiny_model.rows.texts
    assert [row[0] for row in sheets_of(out)["shiwake_key"]] == [NO_CLASS, *tiny_model.classes]

    fill(out, lambda row: NO_CLASS if DUMP[row["text"]] == "weather" else DUMP[row["text"]])
    assert "of 10 random rows" in run("ingest", out, "--name", "d")
    assert "50 rows, 50 usable" in run("check", out, "--encoder", "tfidf")
    figures = json.loads(run("evaluate", out, "--model", tiny_model.folder, "--json"))
    assert figures["n_unknown"] == sum(DUMP[row["text"]] not in tiny.KNOWN for row in rows)

    run("review", results, "--out", out, "--seed", 1)
    assert len(read(tmp_path / "_earlier.review.xlsx", "label")) == 50 and not read(out, "label")


def test_the_sample_is_uniform_over_rows_whatever_is_picked(tiny_model):
    batches = [table_of(["same"] * 6, "known"), table_of([" "] * 3, "empty"), table_of("abcd")]
    counts = Counter(
        (row["status"], row["row"])
        for seed in range(300)
        for row in choose_rows(batches, tiny_model, 1, 1, seed).drawn
    )
    assert len(counts) == 10 and chisquare(list(counts.values())).pvalue > 0.01
    assert choose_rows(batches, tiny_model, 3, 3).drawn == choose_rows(batches, tiny_model, 99, 3).drawn


@pytest.mark.parametrize("name", ["r.parquet", "r.jsonl", "r.csv", "r.tsv", "r.xlsx", "parts/"])
def test_formulas_and_control_characters_stay_text_from_any_format_and_back(tmp_path, tiny_model, name):
    texts = AWKWARD[:-1] if name.endswith("xlsx") else AWKWARD
    results = classified(tmp_path, tiny_model.folder, [*texts, " "], name)
    run("review", results, "--out", out := tmp_path / "review.xlsx")
    with zipfile.ZipFile(out) as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()

    assert "<f>" not in sheet and 'state="frozen"' in sheet and "<dataValidation " in sheet
    run("ingest", fill(out, lambda row: "=x"), "--name", "d")
    assert sorted(read("d", "text", "label")) == sorted((text, "=x") for text in texts)


def test_the_model_is_the_version_that_decided_and_the_page_goes_to_its_run(tmp_path, tiny_encoder):
    from shiwake.tasks.tracking import client, start_run

    for topics in tiny.KNOWN, (*tiny.KNOWN, "device"):
        data = write_labelled(tmp_path / "train.csv", tiny.labelled(topics=topics))
        run("train", data, "--name", "m", "--encoder", "tfidf", "--method", "frozen")
        if topics == tiny.KNOWN:
            results = classified(tmp_path, "m", DUMP)
    run("models", "promote", "m/2")
    for options, n_classes in ([], 3), (["--model", "m"], 4):
        run("review", results, "--out", tmp_path / "r.xlsx", "--budget", 9, *options)
        assert len(sheets_of(tmp_path / "r.xlsx")["shiwake_key"]) == 1 + n_classes

    manifest, job = tmp_path / "_sorted.parquet.manifest.json", start_run("classify")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"run_id": job.id}))
    assert job.id in run("report", results)
    assert [file.path for file in client().list_artifacts(job.id)] == ["report.html"]
    assert "version 1" in (tmp_path / "sorted.report.html").read_text(encoding="utf-8")


def test_mistakes_are_refused_with_their_remedy(results, tmp_path, tiny_model):
    moved, model = shutil.copy(results, tmp_path / "moved.parquet"), ("--model", tiny_model.folder)
    altered = classified(tmp_path, tiny_model.folder, ["rain"], "r.csv")
    altered.write_bytes(altered.read_bytes().replace(b"\n0,", b"\nx,"))
    edited = classified(tmp_path, tiny_model.folder, ["rain"], "r.jsonl")
    edited.write_bytes(edited.read_bytes().replace(b'known"', b'known?"'))
    for arguments, remedy in [
        (["discover", moved], "name the model with --model"),
        (["discover", tmp_path / "dump.csv", *model], "Give what `shiwake classify` wrote"),
        (["discover", altered], "in its column row.* Classify the dump again"),
        (["discover", edited], "in row 1. Classify the dump again"),
        (["review", results, "--out", tmp_path / "r.csv"], r"ends in \.xlsx"),
        (["review", results, "--out", tmp_path / "r.xlsx", "--budget", 0], "Give a --budget from 1"),
        (
            ["review", classified(tmp_path, model[1], ["a"], "s.xlsx"), "--out", tmp_path / "s.xlsx"],
            "another name",
        ),
        (["report", classified(tmp_path, model[1], [" "], "e.csv")], "no row with a text"),
    ]:
        with pytest.raises(UserError, match=remedy):
            run(*arguments)
    assert "Wrote" in run("report", moved, *model)


def test_naming_a_discovered_topic_labels_its_rows(results, tmp_path):
    found = json.loads(run("discover", results, "--json", "--out", out := tmp_path / "topics.xlsx"))
    texts = ["", *DUMP]
    # Known texts that were rejected may form a topic too.
    assert {DUMP[texts[row]] for topic in found["topics"][2:] for row in topic["rows"]} <= set(tiny.KNOWN)
    for topic, name in zip(found["topics"][:2], ["device", "weather"], strict=True):
        kinds = Counter(DUMP[texts[row]] for row in topic["rows"])
        assert kinds[name] >= max(25, 0.9 * topic["size"]) and topic["nearest_label"] in tiny.KNOWN
        assert set(topic["keywords"]) <= set(tiny.TOPICS[name].split()) and len(topic["keywords"]) == 5

    edit(out, lambda rows: [*rows[1:], rows[0] | {"name": "device"}], "Topics")
    edit(out, lambda rows: [rows[-1] | {"label": "sky"}, rows[0] | {"label": "login"}, *rows[2:-1]])
    run("ingest", out, "--name", "d")
    labels = Counter(label for (label,) in read("d", "label"))
    assert labels == {"device": found["topics"][0]["size"] - 2, "login": 1, "sky": 1}

    text = next(text for text, label in read("d", "text", "label") if label == "device")
    run("ingest", answered(tmp_path / "review.xlsx", {text: "read"}), "--name", "e")
    run("ingest", out, "--name", "e")
    assert [label for each, label in read("e", "text", "label") if each == text] == ["read"]


def test_noise_stays_noise_beside_a_topic_and_alone():
    rng = np.random.default_rng(0)
    noise, topic = (
        unit(rng.normal(size=(300, 128))),
        unit(rng.normal(size=128) + rng.normal(0, 0.7, (30, 128))),
    )

    assert find_clusters(np.r_[topic, noise], np.ones(330, int), 0.6).tolist() == [0] * 30 + [NOISE] * 300
    assert set(find_clusters(noise, np.ones(300, int), 0.6)) == {NOISE}


def test_rows_past_those_in_the_tree_join_their_topic(monkeypatch):
    monkeypatch.setattr("shiwake.lib.clusters.MAX_LINKED", 60)
    rng, kinds = np.random.default_rng(0), np.arange(9000) % 3
    vectors = unit(rng.normal(size=(3, 64))[kinds] + rng.normal(0, 0.5, (9000, 64)))
    clusters = find_clusters(vectors, np.ones(9000, int), 0.6)

    assert sorted(clusters[:3]) == [0, 1, 2] and (clusters == clusters[kinds]).all()


def test_a_model_of_one_great_class_and_a_small_one_finds_topics_too(tmp_path, tiny_encoder):
    large, small = tiny.labelled(150, ["refund"]), tiny.labelled(6, ["login"])
    data = Labelled([*large.texts, *small.texts], [*large.labels, *small.labels])
    model = tiny.train(tmp_path, tiny_encoder, data, int8=False)
    found = discover([table_of(tiny.texts_about("weather", 30))], model)

    assert found.n_noise <= 3


@pytest.mark.parametrize("n", [0, 1, 4])
def test_a_few_unknown_rows_make_no_topic(tiny_model, n):
    assert discover([table_of(tiny.texts_about("weather", n))], tiny_model).topics == []


def test_a_text_that_comes_often_is_a_topic_and_a_large_dump_is_sampled(tiny_model):
    found = discover([table_of(["rain and snow"] * 500)], tiny_model, max_rows=100)
    assert [(t.keywords, len(t.rows)) for t in found.topics] == [(["rain", "snow"], 100)]
    assert (found.n_unknown, found.n_grouped) == (500, 100)


def test_japanese_and_chinese_topics_are_named_by_short_words_that_the_model_never_saw(tmp_path):
    model, rng = tiny.train(tmp_path, None, encoder="tfidf", method="frozen"), random.Random(0)
    japanese = [f"{rng.choice('今朝昨晩')}の領収書を再発行してほしいのですが{i}" for i in range(30)]
    chinese = [f"请问我的{rng.choice('新旧大小')}会员积分怎么兑换{i}" for i in range(20)]
    first, second = (set(t.keywords) for t in discover([table_of(japanese + chinese)], model).topics)

    assert "領収書" in first and "积分" in second and max(map(len, first | second)) <= 4


def test_the_page_has_every_part_and_no_markup_of_the_users(tmp_path, tiny_model):
    results = classified(tmp_path, tiny_model.folder, [*DUMP, "<script>alert(1)</script>"], "parts/")
    run("report", results)
    page = (results / "_report.html").read_text(encoding="utf-8")
    about = json.loads((results / "_shiwake.json").read_bytes())

    assert "<script" not in page and "&lt;script&gt;" in page and not re.search("src=|href=|url\\(", page)
    n_topics = len(json.loads(run("discover", results, "--json"))["topics"])
    assert page.count("<circle") == len(DUMP) + 1 and f"Topics: {n_topics}," in page
    assert f"unknown above {next(iter(about['unknown_above'].values())):.3f}" in page
    assert f"<dd>{about['drift']:.2f}" in page and "these texts differ" in page
    assert re.search(f'>refund<td class="number">{about["classes"]["refund"]}<', page)


def test_a_multi_label_model_is_reviewed_with_several_labels_a_row(tmp_path, tiny_encoder):
    texts, labels = tiny.labelled()
    data = Labelled(texts, [[label] for label in labels])
    model = tiny.train(tmp_path / "model", tiny_encoder, data, encoder="tfidf")
    results = classified(tmp_path, model.folder, DUMP, "sorted.csv")
    run("review", results, "--out", out := tmp_path / "r.xlsx", "--budget", 4, "--random", 4)
    typed = iter(["refund; Login", "[]", NO_CLASS, ""])

    assert "of 3 random rows" in run("ingest", fill(out, lambda row: next(typed)), "--name", "d")
    assert read("d", "label") == [(["login", "refund"],), ([],), ([NO_CLASS],)]
    assert "Wrote" in run("report", results)
    with pytest.raises(UserError, match="multi-label"):
        run("check", "d", "--deep", "--encoder", "tfidf")


@pytest.mark.parametrize("order", [list, reversed])
def test_the_deep_check_lists_the_flipped_rows_with_the_label_they_resemble(tmp_path, monkeypatch, order):
    monkeypatch.setattr(
        "shiwake.lib.check.find_mislabelled", lambda *given: [*order(find_mislabelled(*given))]
    )
    texts, labels = map(list, tiny.labelled())
    labels[3], labels[50] = "login", "refund"
    texts += [texts[3]] * 3 + ["rain", "screen"]  # copies do not vouch for one another
    labels += ["login"] * 3 + ["alone", NO_CLASS]
    said = run(
        "check", write_labelled(tmp_path / "a.csv", Labelled(texts, labels)), "--deep", "--encoder", "tfidf"
    )

    assert "probably mislabelled, the likeliest first: 5." in said
    assert "labelled 'login', resembles 'refund': rows 5, 122, 123, 124" in said
    assert "labelled 'refund', resembles 'delivery': row 52" in said
