import hashlib
import json
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Advance, listening
from shiwake.lib.tables import writing
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks import parts
from shiwake.tasks.scoring import classify_dump
from shiwake.tasks.tracking import client
from tests import tiny
from tests.data import ingest, write_rows

TEXTS = tiny.labelled(200, tiny.TOPICS, seed=1).texts


@pytest.fixture
def classify(tmp_path, tiny_model, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    write_rows(tmp_path / "dump.csv", zip(TEXTS), ["text"])

    def classify(out="out.parquet", model=tiny_model, source=tmp_path / "dump.csv", options=None, **settings):
        """How many rows it kept of an earlier attempt's."""
        events = []
        with listening(events.append):
            classify_dump(str(source), model, str(tmp_path / out), options or ReadOptions(), **settings)
        return next(e.done for e in events if isinstance(e, Advance) and e.stage == "Classifying")

    return classify


@contextmanager
def at_row(n_rows, act):
    with listening(lambda event: event == Advance("Classifying", n_rows, len(TEXTS)) and act()):
        yield


def interrupt(classify, **settings):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), at_row(600, stop):
        classify(**settings)


@pytest.mark.parametrize("threshold", [None, "auto"])
def test_an_interrupted_job_keeps_its_parts_and_the_earlier_output(
    classify, tiny_model, tmp_path, state_folder, threshold
):
    (tmp_path / "out.parquet").write_text("earlier")
    interrupt(classify, threshold=threshold)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dump.csv", "out.parquet"]
    assert (tmp_path / "out.parquet").read_text() == "earlier"

    assert classify(threshold=threshold) == 600
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), tiny_model.predict(TEXTS, threshold=threshold), atol=1e-5
    )
    assert list((state_folder / "work").iterdir()) == []


@pytest.mark.parametrize("change", ["input", "model", "version", "rate", "threshold", "columns"])
def test_a_changed_job_reuses_nothing(classify, tiny_model, tiny_encoder, tmp_path, state_folder, change):
    interrupt(classify)
    settings = {
        "rate": {"false_reject": 0.2},
        "threshold": {"threshold": "0.3"},
        "columns": {"options": ReadOptions(id="text")},
    }.get(change, {})
    if change == "input":  # of the same size, and with the same first parts
        write_rows(tmp_path / "dump.csv", zip([*TEXTS[:-1], TEXTS[-1][::-1]]), ["text"])
    elif change == "model":
        settings["model"] = tiny.train(tmp_path / "m", tiny_encoder, seed=1)
    elif change == "version":
        settings["model"] = Model(tiny_model.folder)
        settings["model"].version = "2"
    assert classify(**settings) == 0
    assert list((state_folder / "work").iterdir()) == []


@pytest.mark.parametrize(
    ("out", "name"), [("out.parquet", "_out.parquet.manifest.json"), ("out", "out/_shiwake.json")]
)
def test_the_manifest_describes_the_output(classify, tiny_model, tmp_path, out, name):
    classify(out)
    manifest, results = json.loads((tmp_path / name).read_bytes()), pd.read_parquet(tmp_path / out)
    assert manifest["input_sha256"] == hashlib.sha256((tmp_path / "dump.csv").read_bytes()).hexdigest()
    assert manifest["statuses"] == results["status"].value_counts().to_dict()
    assert manifest["classes"] == results["label"].value_counts().to_dict()
    assert (manifest["n_rows"], manifest["false_reject"]) == (1000, 0.05)
    assert (
        (results["novelty"] > manifest["unknown_above"]["int8"]) == (results["status"] == "unknown")
    ).all()
    independent = ks_2samp(results["novelty"], tiny_model.held_out).statistic
    assert manifest["drift"] == pytest.approx(independent, abs=1 / len(tiny_model.held_out))


def test_a_job_of_some_size_is_an_mlflow_run(classify, tmp_path):
    ingest(write_rows(tmp_path / "more.csv", zip([*TEXTS * 3, " "]), ["text"]), "dumps")
    classify(source="dumps")
    (logged,) = client().search_runs([client().get_experiment_by_name("classify").experiment_id])
    results, metrics = pd.read_parquet(tmp_path / "out.parquet"), logged.data.metrics
    assert (logged.info.status, logged.data.params["input"]) == ("FINISHED", "dumps/1")
    assert metrics["unknown_share"] == (results["status"][:-1] == "unknown").mean()
    assert (metrics["n_rows"], metrics["n_empty"]) == (3001, 1)
    assert metrics["rows_per_second"] == pytest.approx(3001 / metrics["seconds"])
    assert metrics["drift"] > 0.3  # two topics in five are new
    mix = client().load_table(logged.info.experiment_id, "classes.json")
    assert dict(zip(mix["label"], mix["n_rows"], strict=True)) == results["label"].value_counts().to_dict()


def test_a_second_job_on_the_same_output_is_refused(classify, tmp_path):
    def second():
        with listening(lambda _: None, alone=True), pytest.raises(UserError, match="Another job is writing"):
            classify(false_reject=0.5)

    with at_row(500, second):
        classify()
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == 1000


def test_a_file_that_changes_while_it_is_read_is_refused(classify, tmp_path, state_folder):
    def grow(event):
        if isinstance(event, Advance) and (event.stage, event.done) == ("Reading", 100):
            write_rows(tmp_path / "dump.csv", zip(TEXTS * 2), ["text"])

    with listening(grow), pytest.raises(UserError, match="changed while it was read"):
        classify()
    assert list((state_folder / "work").iterdir()) == []


def test_more_rows_than_a_sheet_holds_are_refused_before_scoring(classify, monkeypatch):
    monkeypatch.setattr(writing, "MAX_SHEET_ROWS", 1000)
    with at_row(0, pytest.fail), pytest.raises(UserError, match=r"999 rows.*\.parquet"):
        classify("out.xlsx")


def test_a_dump_with_no_rows_gives_an_output_with_none(classify, tmp_path):
    classify(source=write_rows(tmp_path / "none.csv", [], ["text"]), engine="ray")
    assert pd.read_parquet(tmp_path / "out.parquet").shape == (0, 11)


@given(st.lists(st.lists(st.sampled_from([None, "a", "あ" * 200_000]), min_size=1, max_size=6), max_size=6))
def test_parts_hold_every_row_in_order_and_are_bounded(batches):
    tables = [
        pa.table({"text": pa.array(texts, pa.string()), "source": texts, "line": texts}) for texts in batches
    ]
    made = [part["text"].to_pylist() for part in parts._evened(tables)]
    assert [text for part in made for text in part] == [text for texts in batches for text in texts]
    assert all(part and len("".join(filter(None, part[:-1])).encode()) < parts.PART_BYTES for part in made)
