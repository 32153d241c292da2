"""What each format's first release stored must open whole, and decide alike, in every later one.

`python -m tests.test_stored` writes the present format's folder. An existing folder is never changed.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import shiwake
from shiwake.lib import saved
from shiwake.lib.errors import UserError
from shiwake.lib.rows import NO_CLASS
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import stored_roles
from shiwake.tasks.sources import read_labelled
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


if __name__ == "__main__":
    (folder := STORED / str(saved.FORMAT)).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ.update(SHIWAKE_HOME=work, SHIWAKE_DATASETS=str(folder / "datasets"))
        tiny.write_encoder(Path("encoder"))
        run("train", write_labelled(Path("a.csv"), tiny.labelled(220)), "--name", "d", "--encoder", "encoder")
        run("add", write_labelled(Path("b.csv"), tiny.labelled(10, ["device"])), "--model", "d")
        sample = tiny.messy(tiny.labelled(30, [*tiny.KNOWN, "weather"], 1, [*tiny.KNOWN, NO_CLASS]))
        run("calibrate", write_labelled(Path("c.csv"), sample), "--model", "d")
        run("models", "export", "d/3", "--out", folder / "model")
        (folder / "expected.json").write_text(json.dumps(observed(folder)))
