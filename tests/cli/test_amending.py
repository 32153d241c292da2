import json

import pandas as pd
import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.lib.evaluation import evaluate
from shiwake.lib.rows import NO_CLASS, Labelled
from tests import tiny
from tests.commands import run, write_labelled


@pytest.fixture
def write(tmp_path):
    return lambda name, data: write_labelled(tmp_path / f"{name}.csv", data)


@pytest.fixture
def train(write, tiny_encoder):
    def train(*flags, data=None, name="m"):
        path = write("labelled", data or tiny.labelled(100))
        return run("train", path, "--name", name, "--encoder", tiny_encoder, *flags)

    return train


def receipts(n, seed):
    return tiny.labelled(n, ["device"], seed, ["領収書"])


@pytest.mark.parametrize("method", ["adacos", "softmax"])
def test_ten_examples_become_a_class_with_the_same_encoder_and_outlive_a_retrain(train, write, method):
    train("--method", method)
    said = run("add", write("new", receipts(10, 0)), "--model", "m")
    assert "New classes (texts): 領収書 (10)." in said
    assert "Old classes whose recall on held-out rows changed: 0 of 3." in said
    assert "m/2 is the champion" in said
    old, new = shiwake.load("m/1"), shiwake.load("m")
    weights = [(model.folder / "encoder" / "model.safetensors").read_bytes() for model in (old, new)]
    assert weights[0] == weights[1]
    assert set(new.manifest.paths) == set(old.manifest.paths)
    assert (new.predict(receipts(100, 1).texts)["label"] == "領収書").mean() > 0.7
    assert evaluate(new, tiny.labelled(200, seed=2)).false_reject_rate < 0.12
    assert evaluate(new, tiny.labelled(100, ["weather"])).unknown_recall > 0.9
    assert "m/3 is the champion" in run("retrain", "m", "--name", "m")
    assert shiwake.load("m").manifest.summary.class_sizes["領収書"] == 10


def test_a_correction_replaces_the_label_and_the_same_rows_again_are_refused(train, write):
    train("--method", "frozen")
    before = shiwake.load("m").rows
    text = before.texts[before.held_out.argmin()]
    run("add", write("fix", Labelled([text], ["login"])), "--model", "m")
    after = shiwake.load("m/2").rows
    assert (after.held_out.tolist(), after.labels[after.texts.index(text)]) == (
        before.held_out.tolist(),
        ("login",),
    )
    run("retrain", "m", "--name", "m")
    retrained = shiwake.load("m/3").rows
    assert [x for t, x in zip(retrained.texts, retrained.labels, strict=True) if t == text] == [("login",)]
    with pytest.raises(UserError, match="already has every row"):
        run("add", write("fix", Labelled([text], ["login"])), "--model", "m/2")
    with pytest.raises(UserError, match="needs NAME, NAME@alias or NAME/3"):
        run("add", write("fix", Labelled([text], ["login"])), "--model", shiwake.load("m").folder)


def test_a_small_cross_fitted_model_takes_a_class_and_keeps_its_scores(train, write):
    train("--method", "frozen", data=tiny.labelled(10))
    assert "not measurable" in run("add", write("new", receipts(100, 0)), "--model", "m")
    old, new = shiwake.load("m/1"), shiwake.load("m/2")
    assert (len(new.classes), new.held_out.tolist()) == (4, old.held_out.tolist())


def test_calibrating_restores_the_rate_on_messy_traffic_and_outlives_a_retrain(train, write):
    train()
    known, strange = tiny.messy(tiny.labelled(70, seed=1)), tiny.messy(tiny.labelled(30, ["weather"]))
    sample = Labelled(known.texts + strange.texts, known.labels + strange.labels)
    fresh = tiny.messy(tiny.labelled(300, seed=2), seed=1)
    assert evaluate(shiwake.load("m"), fresh).false_reject_rate > 0.25

    said = run("calibrate", write("sample", sample), "--model", "m")
    assert "30 examples of unknown" in said
    assert "of real texts (90% interval" in said
    assert "m/2 is the champion" in said
    assert "m/3 is the champion" in run("retrain", "m", "--name", "m")
    for model in map(shiwake.load, ("m/2", "m/3")):
        assert (model.classes, model.manifest.summary.n_traffic) == (sorted(tiny.KNOWN), 240)
        assert 0.02 < evaluate(model, fresh).false_reject_rate < 0.09
        assert model.manifest.summary.routing.share <= 210 / 240 / 0.95


def test_too_small_a_sample_is_refused_and_fitted_texts_do_not_count(train, write):
    train("--method", "frozen")
    rows = shiwake.load("m").rows
    fitted = [
        (text, label)
        for text, (label,), held in zip(rows.texts, rows.labels, rows.held_out, strict=True)
        if not held
    ]
    with pytest.raises(
        UserError, match=r"takes 19 randomly drawn texts .* there are 0\. Label a larger sample"
    ):
        run("calibrate", write("sample", Labelled(*zip(*fitted, strict=True))), "--model", "m")


def test_examples_of_unknown_help_and_are_no_class(train):
    def near_miss(n, seed):
        """Mostly about refunds, but not quite."""
        return [f"{text} rain snow" for text in tiny.texts_about("refund", n, seed)]

    data = tiny.labelled(100)
    train(name="plain")
    said = train(
        "--unknown-label", "other", data=Labelled(data.texts + near_miss(20, 5), data.labels + ["other"] * 20)
    )
    assert "3 classes" in said
    assert "20 examples of unknown" in said
    known = tiny.labelled(100, seed=1)
    test = Labelled(known.texts + near_miss(100, 6), known.labels + ["other"] * 100)
    plain, helped = (evaluate(shiwake.load(name), test) for name in ("plain", "m"))
    assert helped.auroc > plain.auroc
    assert helped.unknown_recall > plain.unknown_recall
    assert helped.false_reject_rate < 0.12


def test_routing_at_a_precision_is_answered_and_marked(train, write, tmp_path):
    data = tiny.labelled(200)
    blurred = [
        f"{a} {b}" for a, b in zip(*(tiny.texts_about(t, 300, 3) for t in tiny.KNOWN[:2]), strict=True)
    ]
    data = Labelled(data.texts + blurred[:150], data.labels + list(tiny.KNOWN[:2]) * 75)
    assert "Can be routed automatically at 95% precision: " in train("--method", "frozen", data=data)

    clear = tiny.labelled(200, seed=1)
    test = Labelled(clear.texts + blurred[150:], clear.labels + list(tiny.KNOWN[:2]) * 75)
    figures = json.loads(run("evaluate", write("test", test), "--model", "m", "--json"))
    assert 0.5 < figures["routing"]["low"] <= figures["routing"]["share"] <= figures["routing"]["high"] < 0.95

    classify = "classify", tmp_path / "test.csv", "--model", "m", "--out", tmp_path / "out.parquet"
    assert "Marked auto: " in run(*classify, "--precision", 0.95, "--keep", "label")
    results = pd.read_parquet(tmp_path / "out.parquet")
    right = results["label"] == results["input_label"]
    assert right[results["auto"]].mean() >= 0.95 > right[results["status"] == "known"].mean()
    assert shiwake.load("m").predict(test.texts, precision=0.95)["auto"].tolist() == results["auto"].tolist()
    with pytest.raises(UserError, match="not reachable"):
        run(*classify, "--precision", 0.9999)
    assert "precision: not reachable" in run(
        "evaluate", tmp_path / "test.csv", "--model", "m", "--precision", 0.9999
    )


@pytest.mark.parametrize(
    ("typed", "outcome"), [("ＲＥＦＵＮＤ", "is the champion"), ("refnud", "most texts of refund")]
)
def test_a_misspelt_class_in_a_sample_does_not_switch_it_off(train, write, typed, outcome):
    train("--method", "frozen")
    sample = tiny.labelled(60, seed=1, names=[typed, "delivery", "login"])
    assert outcome in run("calibrate", write("sample", sample), "--model", "m")
    assert evaluate(shiwake.load("m"), tiny.labelled(100, ["refund"], seed=2)).false_reject_rate < 0.15


def test_calibrating_a_linear_head_changes_no_fitted_row_and_stores_the_scores_that_classify_gives(
    train, write
):
    train("--method", "softmax")
    rows, sample = shiwake.load("m").rows, tiny.labelled(20, [*tiny.KNOWN, "weather"], seed=1)
    sample = Labelled([*sample.texts, rows.texts[rows.held_out.argmin()]], [*sample.labels, "weather"])
    run("calibrate", write("sample", sample), "--model", "m")
    assert (shiwake.load("m/2").classes, shiwake.load("m/2").rule.head is None) == (sorted(tiny.KNOWN), False)
    model = shiwake.load("m/2")
    novelty = model.predict([text for text, label in zip(*sample, strict=True) if label != "weather"])[
        "novelty"
    ]
    assert sorted(novelty) == pytest.approx(model.held_out, abs=1e-3)


def test_examples_of_unknown_become_a_class_when_they_are_named(train, write):
    data, new = tiny.labelled(100), receipts(10, 0)
    train("--method", "frozen", data=Labelled(data.texts + new.texts, data.labels + [NO_CLASS] * 10))
    assert "New classes (texts): 領収書 (10)." in run("add", write("new", new), "--model", "m")
    assert "m/3 is the champion" in run("retrain", "m", "--name", "m")


@pytest.mark.parametrize("dataset", ["m", "another"])
def test_whichever_data_set_is_retrained_gets_the_rows_and_keeps_their_roles(train, write, tmp_path, dataset):
    train("--method", "frozen")
    run(
        "ingest",
        tmp_path / "labelled.csv" if dataset != "m" else write("few", tiny.labelled(2, seed=7)),
        "--name",
        dataset,
    )
    run("add", write("new", receipts(10, 0)), "--model", "m", "--label-sep", ";")
    run("calibrate", write("sample", tiny.labelled(20, seed=1)), "--model", "m")
    assert "m/4 is the champion" in run("retrain", dataset, "--name", "m")
    model = shiwake.load("m")
    assert (len(model.rows.texts), model.manifest.summary.n_traffic) == (376 if dataset == "m" else 370, 60)


def test_an_encoder_with_a_fixed_vocabulary_takes_no_new_class(write):
    run(
        "train",
        write("labelled", tiny.labelled(50)),
        "--name",
        "m",
        "--encoder",
        "tfidf",
        "--method",
        "frozen",
    )
    with pytest.raises(UserError, match="For a new class, train again"):
        run("add", write("new", receipts(10, 0)), "--model", "m")
