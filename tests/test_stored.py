"""What each format's first release stored must open whole, and decide alike, in every later one.

`python -m tests.test_stored` writes what the present format lacks. An existing file is never changed.
"""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest

import shiwake
from shiwake.lib import saved
from shiwake.lib.errors import UserError
from shiwake.lib.rows import NO_CLASS
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import stored_roles
from shiwake.tasks.sources import read_labelled
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import run, write_labelled

STORED = Path(__file__).with_name("stored")
FORMATS = sorted(STORED.glob("*"))


def observed(folder):
    results = shiwake.load(folder / "model").predict(tiny.labelled(6, tiny.TOPICS, seed=9).texts)
    rows = read_labelled("d", ReadOptions())
    return {
        "decisions": results[["text", "status", "nearest_label"]].to_numpy().tolist(),
        "novelty": results["novelty"].tolist(),
        "rows": rows.select(["text", "label"]).to_pydict(),
        "roles": stored_roles("d").to_pydict(),
    }


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_model_decides_as_it_did_and_its_data_set_has_every_row(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIWAKE_DATASETS", str(shutil.copytree(folder / "datasets", tmp_path / "datasets")))
    expected, found = json.loads((folder / "expected.json").read_bytes()), observed(folder)
    assert found.pop("novelty") == pytest.approx(expected.pop("novelty"), abs=2e-3)
    assert found == expected
    assert "d/4: " in run(
        "ingest", write_labelled(tmp_path / "new.csv", tiny.labelled(1, seed=8)), "--name", "d"
    )


def test_the_present_format_has_a_folder_and_a_later_one_is_refused(tmp_path):
    model = shutil.copytree(STORED / str(saved.FORMAT) / "model", tmp_path / "model")
    manifest = json.loads((model / saved.MANIFEST).read_bytes())
    (model / saved.MANIFEST).write_text(json.dumps(manifest | {"format": saved.FORMAT + 1}))
    with pytest.raises(UserError, match="Upgrade shiwake"):
        shiwake.load(model)


def observed_in_the_state_folder():
    texts = tiny.labelled(6, tiny.TOPICS, seed=9).texts
    return {
        "champion": shiwake.load("m").version,
        "labels": [shiwake.load(f"m/{n}").predict(texts)["label"].fillna("").tolist() for n in (1, 2)],
        "accuracy": [each.data.metrics["accuracy"] for each in client().search_runs(["1"])],
        "rows": read_labelled("d", ReadOptions())["text"].to_pylist(),
    }


@pytest.mark.parametrize("archive", sorted(STORED.glob("*/home.tar.gz")), ids=lambda path: path.parent.name)
def test_a_stored_state_folder_opens_whole_in_another_place_and_goes_on(archive, state_folder):
    shutil.unpack_archive(archive, state_folder, filter="data")
    assert observed_in_the_state_folder() == json.loads((state_folder / "expected.json").read_bytes())
    assert "m/1 is the champion again" in run("models", "rollback", "m")
    assert "m/3 is the champion" in run("retrain", "d", "--name", "m", "--force")
    assert shiwake.load("m").folder.is_relative_to(state_folder)


def write_state_folder(folder):
    no_path = patch("shiwake.tasks.pyfunc._requirement", lambda: "shiwake")
    with tempfile.TemporaryDirectory() as work, chdir(work), no_path:
        os.environ.update(SHIWAKE_HOME=f"{work}/home", SHIWAKE_DATASETS="")
        for seed in 0, 1:
            run(
                "ingest",
                write_labelled(Path(work, f"{seed}.csv"), tiny.labelled(70, seed=seed)),
                "--name",
                "d",
            )
            run("train", "d", "--name", "m", "--encoder", "tfidf", "--method", "frozen")
        Path(work, "home", "expected.json").write_text(json.dumps(observed_in_the_state_folder()))
        shutil.make_archive(folder / "home", "gztar", f"{work}/home")


def write_model(folder):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ.update(SHIWAKE_HOME=work, SHIWAKE_DATASETS=str(folder / "datasets"))
        tiny.write_encoder(Path("encoder"))
        run("train", write_labelled(Path("a.csv"), tiny.labelled(220)), "--name", "d", "--encoder", "encoder")
        run("add", write_labelled(Path("b.csv"), tiny.labelled(10, ["device"])), "--model", "d")
        sample = tiny.messy(tiny.labelled(30, [*tiny.KNOWN, "weather"], 1, [*tiny.KNOWN, NO_CLASS]))
        run("calibrate", write_labelled(Path("c.csv"), sample), "--model", "d")
        run("models", "export", "d/3", "--out", folder / "model")
        (folder / "expected.json").write_text(json.dumps(observed(folder)))


if __name__ == "__main__":
    if not (present := STORED / str(saved.FORMAT)).exists():
        write_model(present)
    if not (present / "home.tar.gz").exists():
        write_state_folder(present)
