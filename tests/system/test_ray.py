"""Training and grids on a real cluster of two nodes, through the Jobs API."""

import os
import signal
import subprocess

import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.lib.evaluation import evaluate
from shiwake.lib.progress import Epoch, Notice, listening
from shiwake.lib.resources import Resources
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import SHIWAKE, shell, write_labelled
from tests.grids import runs, write_grid
from tests.system.processes import started_with, until
from tests.system.ray_cluster import live_jobs

ENDLESS = {"use": "adacos", "name": "endless", "settings": {"tuning": {"epochs": 100_000}}}


def workers(cluster):
    return [p for p in started_with(cluster) if "RayTrainWorker" in " ".join(p.info["cmdline"])]


def train(tmp_path, encoder, name, **arguments):
    from shiwake.flows.train import train as flow
    from shiwake.lib.config import Config

    path = write_labelled(tmp_path / "labelled.csv", tiny.labelled(60, tiny.TOPICS))
    config = Config.parse(arguments.pop("settings", None), encoder=str(encoder))
    return flow.fn(str(path), name, config, **arguments)


def history(run_id, metric):
    return [
        point.value for point in sorted(client().get_metric_history(run_id, metric), key=lambda p: p.step)
    ]


def test_two_workers_reach_one_workers_accuracy_with_the_same_scale(cluster, tmp_path, tiny_encoder):
    settings = {"loss": {"min_scale": 0.1}}  # so that the scale follows the batch
    one = train(tmp_path, tiny_encoder, "one", settings=settings, engine="local")
    two = train(tmp_path, tiny_encoder, "two", settings=settings, resources=Resources(workers=2))

    fresh = tiny.labelled(100, tiny.TOPICS, seed=1)
    accuracy = [evaluate(shiwake.load(made.ref), fresh).known_accuracy for made in (one, two)]
    assert accuracy[1] >= accuracy[0] - 0.01 > 0.95
    assert history(two.run_id, "scale") == pytest.approx(history(one.run_id, "scale"), rel=0.05)
    assert history(two.run_id, "loss") == pytest.approx(history(one.run_id, "loss"), rel=0.1)


def test_a_killed_worker_resumes_from_its_checkpoint(cluster, tmp_path, tiny_encoder):
    epochs, notices = [], []

    def kill_once(event):
        if isinstance(event, Notice):
            notices.append(event.message)
        elif isinstance(event, Epoch):
            epochs.append(event.number)
            if epochs == [1, 2, 3]:
                workers(cluster)[0].kill()

    resources, settings = Resources(workers=2, checkpoint_every_s=0), {"tuning": {"epochs": 25}}
    with listening(kill_once):
        made = train(tmp_path, tiny_encoder, "m", settings=settings, resources=resources)

    assert any(notice.startswith("Resuming after epoch") for notice in notices)
    assert (epochs.count(1), epochs[-1]) == (1, 25)
    assert made.manifest.summary.accuracy > 0.95


def test_resources_that_the_cluster_lacks_are_refused_before_any_cell_runs(cluster, tmp_path, tiny_encoder):
    from shiwake.flows.grid import grid

    file = write_grid(tmp_path, tiny_encoder, methods=["frozen", {"use": "adacos", "resources": {"gpus": 1}}])
    with pytest.raises(UserError, match=r"Nothing has run.*can hold 0 workers"):
        grid.fn(str(file))
    assert runs() == []


def test_a_killed_grid_goes_on_where_it_stopped(tmp_path, tiny_encoder, state_folder):
    """On the embedded Ray and Prefect, as a user with one machine has them."""
    wild = {"use": "adacos", "name": "wild", "settings": {"tuning": {"learning_rate": 1e30}}}
    file = write_grid(tmp_path, tiny_encoder, methods=["frozen", ENDLESS])
    with subprocess.Popen([SHIWAKE, "grid", file], start_new_session=True) as command:
        try:
            until(lambda: runs(status="FINISHED") and runs(status="RUNNING"))
        finally:
            command.kill()
    until(lambda: not started_with(state_folder))

    ended = shell("grid", write_grid(tmp_path, tiny_encoder, methods=["frozen", wild, "adacos"]))
    assert ended.returncode == 1
    assert "2 of 3 cells are finished, 1 of them earlier" in ended.stdout
    assert "tiny / wild / 0: Training diverged" in ended.stderr.partition("Error:")[2]
    assert {run.info.run_name.split(" / ")[2]: run.info.status for run in runs()} == {
        "frozen": "FINISHED",
        "endless": "KILLED",
        "wild": "FAILED",
        "adacos": "FINISHED",
    }
    assert len(runs()) == 4
    assert started_with(state_folder) == []


def test_a_cancelled_grid_leaves_no_job(cluster, tmp_path, tiny_encoder, state_folder):
    """Prefect cancels a flow run with SIGTERM. Like Ctrl-C, this one goes to the whole process group."""
    file = write_grid(tmp_path, tiny_encoder, methods=[ENDLESS], seeds=[0, 1])
    with subprocess.Popen([SHIWAKE, "grid", file], start_new_session=True) as command:
        try:
            until(lambda: len(runs(status="RUNNING")) == 2)
            assert (len(live_jobs()), len(workers(cluster))) == (1, 2)
        finally:
            os.killpg(command.pid, signal.SIGTERM)
        command.wait(180)
    assert command.returncode != 0
    assert live_jobs() == []
    until(lambda: not workers(cluster))
    assert {run.info.status for run in runs() + runs("grid")} == {"KILLED"}
    assert started_with(state_folder) == []
