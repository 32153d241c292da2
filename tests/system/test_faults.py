"""Retraining while things go wrong: kills, servers that go away, and rivals on other machines."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import mlflow
import pandas as pd
import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, listening
from shiwake.tasks import versions
from shiwake.tasks.tracking import client, recording
from tests import tiny
from tests.commands import run, write_labelled


def begin(inbox, encoder, name="m"):
    write_labelled(inbox / "1.csv", tiny.labelled(70))
    run("ingest", inbox, "--name", "d")
    run("train", "d", "--name", name, "--encoder", encoder, "--method", "frozen")


@pytest.mark.parametrize("is_good", [True, False])
def test_a_retrain_killed_at_any_point_leaves_a_champion_and_the_next_goes_on(
    tmp_path, tiny_encoder, state_folder, is_good
):
    begin(tmp_path / "inbox", tiny_encoder)
    write_labelled(
        tmp_path / "inbox" / "2.csv", tiny.labelled(20, seed=1) if is_good else tiny.scrambled(150, 1)
    )
    before, database = shutil.copytree(state_folder, tmp_path / "before"), "mlflow/mlflow.db"
    command = [sys.executable, "-m", "tests.system.killed_retrain"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as forks:

        def retrain(killed_at=0):
            print(killed_at, file=forks.stdin, flush=True)
            return forks.stdout.readline().strip()

        points = []
        for n in count(1 if is_good else 14):  # until the gate, bad data takes the same way
            shutil.rmtree(state_folder / "datasets")
            shutil.copytree(before / "datasets", state_folder / "datasets")
            old, new = (sqlite3.connect(folder / database) for folder in (before, state_folder))
            with closing(old), closing(new):
                old.backup(new)
            if (point := retrain(n)) == "ended":
                break
            points.append(point)
            assert not point.startswith("failed"), point
            serving = shiwake.load("m")
            assert serving.version == "1" or (is_good and "set_registered_model_alias" in points[:-1]), point
            assert serving.predict("late parcel van")["nearest_label"].tolist() == ["delivery"]

            assert retrain() == "ended", point
            assert len(shiwake.load("m").rows.texts) == (270 if is_good else 210), point
            assert versions.list_versions("m")[-1].tags["gate"].startswith("passed" if is_good else "refused")
    assert {"register", "create_model_version", "announce"} < set(points)
    assert not is_good or {"store_parts", "commit_version", "train_here"} < set(points)


@pytest.fixture
def served(mlflow_server, s3_bucket, monkeypatch):
    """A fresh model's name on the served MLflow. Data sets are on S3."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.uri)
    monkeypatch.setenv("SHIWAKE_DATASETS", f"{s3_bucket}/datasets")
    return f"m-{uuid.uuid4().hex[:8]}"


def test_of_runs_that_end_together_exactly_one_promotes(
    served, tmp_path, tiny_encoder, state_folder, monkeypatch
):
    begin(tmp_path / "inbox", tiny_encoder, served)
    folder, together, challenge = shiwake.load(served).folder, threading.Barrier(3), versions._challenge
    monkeypatch.setattr(versions, "_challenge", lambda *given: (challenge(*given), together.wait())[0])

    def finish(_):
        with recording(served) as record:
            return versions.register(served, folder, record, "1")

    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(finish, range(3)))
    assert [each.version for each in made if each.verdict.passed] == [shiwake.load(served).version] == ["2"]

    texts = pd.DataFrame({"text": tiny.labelled(5, tiny.TOPICS, seed=1).texts})
    theirs = mlflow.pyfunc.load_model(f"models:/{served}@champion").predict(texts)
    pd.testing.assert_frame_equal(theirs, shiwake.load(served).predict(texts))
    assert not (state_folder / "mlflow" / "mlflow.db").exists()


def during_training(action):
    done = []

    def hear(event):
        if isinstance(event, Advance) and event.stage == "Indexing" and not done:
            done.append(action())

    return listening(hear)


def test_a_retrain_waits_for_mlflow_to_come_back(served, mlflow_server, tmp_path, tiny_encoder):
    begin(tmp_path / "inbox", tiny_encoder, served)
    write_labelled(tmp_path / "inbox" / "2.csv", tiny.labelled(20, seed=1))
    back = threading.Timer(3, mlflow_server.start)
    with during_training(lambda: (mlflow_server.stop(), back.start())):
        assert f"{served}/2 is the champion" in run("retrain", "d", "--name", served)
    back.join()
    assert len(shiwake.load(served).rows.texts) == 270


@pytest.mark.parametrize("away", ["mlflow_server", "s3_server"])
def test_a_server_that_stays_away_costs_no_row_and_promotes_nothing(
    served, away, request, tmp_path, tiny_encoder, monkeypatch
):
    server = request.getfixturevalue(away)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    begin(tmp_path / "inbox", tiny_encoder, served)
    write_labelled(tmp_path / "inbox" / "2.csv", tiny.labelled(20, seed=1))
    try:
        with during_training(server.stop), pytest.raises(UserError, match="run the command again"):
            run("retrain", "d", "--name", served)
    finally:
        server.start()
    assert [version.ref for version in versions.list_versions(served)] == [f"{served}/1"]
    assert client().get_registered_model(served).aliases == {"champion": "1"}

    os.remove(tmp_path / "inbox" / "2.csv")  # noqa: PTH107  its rows were stored before the fault
    assert f"{served}/2 is the champion" in run("retrain", "d", "--name", served)
    assert len(shiwake.load(served).rows.texts) == 270
