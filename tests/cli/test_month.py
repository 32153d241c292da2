"""A month of use, from a labelled workbook to a rollback, as docs/reviewing.md tells it."""

import json

import pandas as pd
import pytest

import shiwake
from shiwake.lib.evaluation import evaluate
from shiwake.lib.rows import NO_CLASS
from tests import tiny
from tests.commands import run, write_labelled
from tests.reviews import edit, fill


def traffic(n_each, seed):
    """Messier than the labelled texts, with a topic that will become a class and one that will not."""
    return tiny.messy(tiny.labelled(n_each, tiny.TOPICS, seed, [*tiny.KNOWN, "領収書", NO_CLASS]), seed)


@pytest.mark.parametrize("answers_in", ["enquiries", "review.xlsx"])
def test_the_added_class_and_the_calibration_outlive_the_weekly_retrain(
    tmp_path, tiny_encoder, monkeypatch, answers_in
):
    monkeypatch.chdir(tmp_path)

    write_labelled(tmp_path / "labelled" / "1.csv", tiny.labelled(150))
    assert "450 usable" in run("check", "labelled")
    run("ingest", "labelled", "--name", "enquiries")
    assert "at 95% precision: " in run("train", "enquiries", "--name", "support", "--encoder", tiny_encoder)

    dump, fresh = traffic(200, 1), traffic(200, 2)
    answers = dict(zip(*dump, strict=True))
    write_labelled(tmp_path / "dump.csv", dump)
    run("classify", "dump.csv", "--model", "support", "--out", "sorted.parquet", "--precision", 0.95)
    run("report", "sorted.parquet")
    run("review", "sorted.parquet", "--out", "review.xlsx", "--budget", 300, "--random", 200)
    topics = json.loads(run("discover", "sorted.parquet", "--json"))["topics"]
    assert "領収書" in {pd.Series(dump.labels)[topic["rows"]].mode()[0] for topic in topics}
    before = evaluate(shiwake.load("support"), fresh)

    edit(fill(tmp_path / "review.xlsx", lambda row: answers[row["text"]]), lambda rows: rows[::-1])
    assert "Estimated error rate" in run("ingest", "review.xlsx", "--name", "enquiries")
    assert "New classes (texts): 領収書" in run("add", answers_in, "--model", "support")
    assert "support/3 is the champion" in run("calibrate", answers_in, "--model", "support")

    write_labelled(tmp_path / "labelled" / "2.csv", tiny.labelled(20, seed=3))
    assert "support/4 is the champion" in run("retrain", "enquiries", "--name", "support")
    for model in map(shiwake.load, ("support/3", "support/4")):
        after = evaluate(model, fresh)
        assert 190 <= model.manifest.summary.n_traffic <= 200
        assert after.false_reject_rate < 0.1 < 0.25 < before.false_reject_rate
        assert {figures.label: figures.recall for figures in after.classes}["領収書"] > 0.7
        assert after.unknown_recall > 0.8

    run("models", "rollback", "support")
    assert shiwake.load("support").version == "3"
