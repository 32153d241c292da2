import os

import pandas as pd
import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.tasks import versions
from shiwake.tasks.tracking import client, recording
from tests import tiny
from tests.commands import run, write_labelled
from tests.data import write_rows


@pytest.fixture
def inbox(tmp_path, tiny_encoder):
    """A folder that the data set d follows, and the model m trained on it."""
    write_labelled(tmp_path / "inbox" / "1.csv", tiny.labelled(70))
    run("ingest", tmp_path / "inbox", "--name", "d")
    run("train", "d", "--name", "m", "--encoder", tiny_encoder, "--method", "frozen", "--false-reject", 0.1)
    return tmp_path / "inbox"


def retrain(*flags):
    return run("retrain", "d", "--name", "m", *flags)


def test_good_data_is_promoted_scrambled_data_refused_and_a_rollback_stands(inbox):
    assert "Nothing has changed since m/1" in retrain()
    write_labelled(inbox / "2.csv", tiny.labelled(20, seed=1))
    assert "m/2 is the champion" in retrain()
    first, second = shiwake.load("m/1"), shiwake.load("m")
    assert (second.config, len(second.rows.texts)) == (first.config, 270)
    assert second.rows.roles.items() > first.rows.roles.items()

    write_labelled(inbox / "3.csv", tiny.scrambled(300, seed=2))
    assert "m/3 is not the champion: it is measurably worse" in retrain()
    refused = client().get_run(client().get_model_version("m", "3").run_id)
    assert refused.data.tags["gate"].startswith("refused: it is measurably worse")

    run("models", "rollback", "m")
    assert "Nothing has changed since m/3" in retrain()
    assert shiwake.load("m").version == "1"


def test_force_and_other_settings_train_on_unchanged_data(inbox, tmp_path):
    assert "Trained m/2" in retrain("--force")
    (tmp_path / "k.yaml").write_text("decision: {k: 3}")
    assert "Trained m/3" in retrain("--config", tmp_path / "k.yaml")
    assert "Nothing has changed" in retrain("--config", tmp_path / "k.yaml")
    assert shiwake.load("m/3").config.decision.k == 3
    assert shiwake.load("m/3").config.false_reject == 0.1


def test_a_source_is_read_again_as_it_was_first_and_may_go_away(inbox, tmp_path, monkeypatch):
    def write(n):
        rows = [(text, "refund") for text in tiny.texts_about("refund", n, seed=9)]
        write_rows(tmp_path / "other.csv", rows, ("本文", "分類"))

    monkeypatch.chdir(tmp_path)
    write(3)
    run("ingest", "other.csv", "--name", "d", "--text", "本文", "--label", "分類")
    write(8)
    (inbox / "1.csv").unlink()
    monkeypatch.chdir(inbox)
    retrain()
    assert len(shiwake.load("m/2").rows.texts) == 218


def test_a_folder_is_followed_even_if_it_brought_nothing_new(tmp_path):
    from shiwake.flows.ingest import refresh

    run("ingest", write_labelled(tmp_path / "in" / "1.csv", tiny.labelled(5)), "--name", "d")
    assert "nothing new" in run("ingest", tmp_path / "in", "--name", "d")
    write_labelled(tmp_path / "in" / "2.csv", tiny.labelled(5, seed=1))
    assert refresh.fn("d")[-1].manifest.n_rows == 30


def test_a_missing_data_set_is_named():
    with pytest.raises(UserError, match=r"no data set 'd'\. Make it with `shiwake ingest"):
        retrain()


def test_a_run_does_not_replace_a_champion_that_it_did_not_begin_with(inbox):
    from shiwake.lib.progress import Advance, listening

    write_labelled(inbox / "2.csv", tiny.labelled(20, seed=1))
    folder, rivals = shiwake.load("m").folder, []

    def overtake(event):
        if isinstance(event, Advance) and event.stage == "Indexing" and not rivals:
            with recording("m") as rival:
                rivals.append(versions.register("m", folder, rival, "1"))

    with listening(overtake):
        assert "m/3 is not the champion: version 2 became the champion meanwhile" in retrain()
    assert shiwake.load("m").version == "2"
    assert "m/4 is the champion" in retrain()


def test_each_dump_is_classified_once_and_a_bad_one_holds_up_no_other(tiny_model, tmp_path):
    from shiwake.flows.classify import classify_new

    dumps, out = tmp_path / "dumps", tmp_path / "sorted"

    def night():
        done = classify_new.fn(str(dumps), str(tiny_model.folder), str(out))
        return [os.path.relpath(path, out) for path in done]

    dumps.mkdir()
    assert night() == []
    write_labelled(dumps / "b.csv", tiny.labelled(2))
    write_labelled(dumps / "月曜" / "b.csv", tiny.labelled(2))
    assert night() == ["b.csv.parquet", "月曜/b.csv.parquet"]

    (out / "b.csv.parquet").unlink()  # taken away by whoever uses it
    os.utime(dumps / "b.csv", (0, 0))
    assert night() == []

    write_labelled(dumps / "b.csv", tiny.labelled(3))
    write_rows(dumps / "a.csv", [("late", "x")], ("body", "note"))
    with pytest.raises(UserError, match=r"(?s)1 of 2 dumps failed.*a\.csv.*no column 'text'"):
        night()
    assert len(pd.read_parquet(out / "b.csv.parquet")) == 9
    write_labelled(dumps / "a.csv", tiny.labelled(1))
    assert [night(), night()] == [["a.csv.parquet"], []]
    with pytest.raises(UserError, match="Give another folder"):
        classify_new.fn(str(dumps), "another", str(out))
    with pytest.raises(UserError, match="overlap"):
        classify_new.fn(str(dumps), "m", str(dumps / "sorted"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "Run `shiwake up`, or set PREFECT_API_URL"),
        (("--dumps", "."), "needs both --dumps and --out"),
        (("--dumps", "none", "--out", "o"), "no folder none"),
        (("--timezone", "Tokyo"), "no time zone 'Tokyo'. Give one such as Asia/Tokyo"),
        (("--cron", "every monday"), "Give five fields"),
        (("--cron", "0 3 31 2 *"), "Give five fields"),
        (("--webhook", "hooks.example"), "Give the whole address"),
    ],
)
def test_deploy_refuses_a_mistake_before_it_calls_any_server(tmp_path, monkeypatch, flags, message):
    run("ingest", write_labelled(tmp_path / "a.csv", tiny.labelled(2)), "--name", "d")
    if flags:
        monkeypatch.setenv("PREFECT_API_URL", "never called")
    with pytest.raises(UserError, match=message):
        run("deploy", "d", "--name", "m", *flags)


def test_a_dump_that_is_no_table_raises_one_alert(tmp_path, monkeypatch):
    from shiwake.tasks import arrivals

    alerts = []
    monkeypatch.setattr(arrivals, "alert", lambda kind, _, message: alerts.append((kind, message)))
    for name in "monday.xls", "_SUCCESS", "tuesday.csv":
        write_rows(tmp_path / "dumps" / name, [])
    for _ in range(2):
        assert len(arrivals.find_arrivals(str(tmp_path / "dumps"), "m", str(tmp_path / "sorted")).files) == 1
    assert [(kind, "classified: 1, such as monday.xls" in message) for kind, message in alerts] == [
        ("dump-passed-over", True)
    ]


def test_a_setting_that_is_spelt_like_an_encoder_counts_as_unchanged(inbox, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text("unknown_label: best")
    assert "Trained m/2" in retrain("--config", settings)
    assert "Nothing has changed since m/2" in retrain("--config", settings)
    settings.write_text("unknown_label: auto")
    assert "Trained m/3" in retrain("--config", settings)
