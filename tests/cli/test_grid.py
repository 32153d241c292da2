import json
from pathlib import Path

import numpy as np
import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import run, write_labelled
from tests.grids import NAMES, runs, write_grid


def start(file, *flags):
    return run("grid", file, "--engine", "local", *flags)


def artifact(logged, name):
    return Path(client().download_artifacts(logged.info.run_id, name)).read_bytes()


def test_a_grid_is_an_experiment_with_a_run_for_each_cell(tmp_path, tiny_encoder):
    file = write_grid(tmp_path, tiny_encoder, methods=["softmax", "same-label"], seeds=[0, 1])
    said = start(file)

    (parent,), cells = runs("grid", "FINISHED"), runs(status="FINISHED")
    axes = [[cell.data.params[name] for name in ("dataset", "encoder", "method", "seed")] for cell in cells]
    assert axes == [
        ["enquiries.csv", str(tiny_encoder), m, s] for s in "01" for m in ("softmax", "same-label")
    ]
    for cell in cells:
        assert cell.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert cell.inputs.dataset_inputs[0].dataset.digest == cell.data.params["dataset_sha256"][:32]
        assert len(client().get_metric_history(cell.info.run_id, "loss")) > 1
        assert all(artifact(cell, f"{name}.png")[1:4] == b"PNG" for name in ("novelty", "roc", "coverage"))
        assert {row[0] for row in json.loads(artifact(cell, "test_classes.json"))["data"]} < set(NAMES)
    auroc = 100 * np.array([cell.data.metrics["test_auroc"] for cell in cells[::2]])
    figure = f"{auroc.mean():.1f} ± {auroc.std(ddof=1):.1f}"
    assert figure in said and figure in parent.data.tags["mlflow.note.content"]
    assert artifact(parent, "information.png")[1:4] == b"PNG"

    assert "support/1 is the champion" in run("models", "promote", cells[3].info.run_id, "--name", "support")
    model = shiwake.load("support")
    assert (model.config.method, model.config.seed, model.version) == ("same-label", 1, "1")
    assert "first-try/1 is" in run("models", "promote", f"runs:/{cells[0].info.run_id}/model")
    for run_id, message in (parent.info.run_id, "no finished model"), ("0" * 32, "no run"):
        with pytest.raises(UserError, match=message):
            run("models", "promote", run_id)


def test_starting_again_runs_only_cells_whose_settings_or_data_are_new(tmp_path, tiny_encoder):
    file = write_grid(tmp_path, tiny_encoder)
    assert "2 cells, 2 to run" in run("grid", file, "--dry-run")
    assert runs() == []
    assert "1 of 2 cells are finished" in start(file, "--limit", 1)
    assert "2 of 2 cells are finished, 1 of them earlier" in start(file)
    assert (len(runs()), len(runs("grid"))) == (2, 1)
    assert runs()[0].info.run_id in run("grid", file, "--dry-run", width=60)

    methods = [{"use": "frozen", "name": "renamed"}, {"use": "adacos", "settings": {"tuning": {"epochs": 1}}}]
    assert "2 cells, 1 to run" in run(
        "grid", write_grid(tmp_path, tiny_encoder, methods=methods), "--dry-run"
    )
    write_labelled(tmp_path / "enquiries.csv", tiny.labelled(51, tiny.TOPICS, names=NAMES))
    assert "2 cells, 2 to run" in run("grid", file, "--dry-run")


def test_a_failed_cell_is_named_and_does_not_stop_the_rest(tmp_path, tiny_encoder):
    wild = {"use": "adacos", "name": "wild", "settings": {"tuning": {"learning_rate": 1e30}}}
    with pytest.raises(UserError, match=r"(?s)1 of 2 cells failed.*tiny / wild / 0: Training diverged"):
        start(write_grid(tmp_path, tiny_encoder, methods=[wild, "frozen"]))
    assert [logged.info.status for logged in runs("grid") + runs()] == ["FAILED", "FAILED", "FINISHED"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"methods": ["frozen", "adakos"]}, "no method 'adakos'. Choose from"),
        ({"datasets": ["enquiries.csv", "none.csv"]}, "no file or folder none.csv"),
        ({"datasets": [{"use": "enquiries.csv", "columns": {"text": "body"}}]}, "no column 'body'"),
        ({"encoders": ["bigru"], "settings": {"embedding": {"vectors": "no.vec"}}}, "no file no.vec"),
        ({"encoders": ["tfidf"], "settings": {"embedding": {"dictionary": "no.dic"}}}, "no.dic"),
        ({"resources": {"gpus": 2}}, "resources.gpus"),
        ({"encoders": ["fasttext"], "settings": {"embedding": {"terms": "ngrams"}}}, "content or words"),
        ({"seed": [1]}, "seed: Extra inputs"),
        ({"settings": {"tuning": {"epoch": 3}}}, "tuning.epoch"),
        ({"settings": {"decision": {"novelty": "margin"}}}, "Nothing has run.*\n.*tiny / frozen / 0"),
        ({"exclude": [{"method": "softmax"}]}, "no method named 'softmax'"),
        ({"protocol": "paper-b-4"}, "This protocol needs 80 classes"),
        ({"resources": {"workers": 2}}, "Several workers need Ray"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, tiny_encoder, fields, message):
    with pytest.raises(UserError, match=message):
        start(write_grid(tmp_path, tiny_encoder, **fields))
    assert runs("grid") == []
