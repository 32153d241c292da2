import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Epoch, tell
from shiwake.tasks import database, step
from shiwake.tasks.mlflow_ui import user_at
from shiwake.tasks.tracking import client, recording
from tests import tiny
from tests.commands import run, write_labelled
from tests.data import column, ingest, write_rows


def train(tmp_path):
    data = write_labelled(tmp_path / "labelled.csv", tiny.labelled(70))
    return run("train", data, "--name", "m", "--encoder", "tfidf", "--method", "frozen")


def test_a_copy_reads_and_writes_its_own_models(tmp_path, state_folder, monkeypatch):
    train(tmp_path)
    before = sorted(state_folder.rglob("*"))
    monkeypatch.setenv("SHIWAKE_HOME", str(copy := shutil.copytree(state_folder, tmp_path / "控え 1")))
    program = "import shiwake; print(shiwake.load('m').folder)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).startswith(str(copy))
    assert "m/2 is the champion" in train(tmp_path)
    assert all(shiwake.load(ref).folder.is_relative_to(copy) for ref in ("m/1", "m/2"))
    assert sorted(state_folder.rglob("*")) == before


def test_an_experiment_in_a_folder_of_the_users_choice_stays_there(tmp_path):
    (chosen := tmp_path / "mlflow" / "artifacts").mkdir(parents=True)
    experiment = client().create_experiment("mine", chosen.as_uri())
    database.prepare()
    assert client().get_experiment(experiment).artifact_location == chosen.as_uri()


def test_a_failed_run_keeps_its_last_brief_epochs():
    with pytest.raises(UserError), recording("m") as recorded:
        tell(Epoch(1, {"loss": 2, "epoch_seconds": 0.1}))
        raise UserError("It diverged.")
    assert client().get_run(recorded.id).data.metrics["loss"] == 2


def test_an_interrupted_first_command_leaves_no_half_built_database(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("alembic.op.create_index", interrupt)
        database.prepare()
    assert "no models yet" in run("models", "list")


def test_an_earlier_mlflows_database_is_upgraded_and_a_later_ones_is_left_alone():
    import sqlalchemy
    from alembic import command
    from mlflow.store.db import utils

    utils.InitialBase.metadata.create_all(sqlalchemy.create_engine(database.database_uri()))
    command.upgrade(utils._get_alembic_config(database.database_uri()), "+40")
    with closing(sqlite3.connect(database.database_file())) as old, old:
        old.execute("INSERT INTO registered_models (name) VALUES ('kept')")
    run("models", "list")
    assert len(list(database.database_file().parent.glob("mlflow.*.db"))) == 1

    with closing(sqlite3.connect(database.database_file())) as new, new:
        assert new.execute("SELECT name FROM registered_models").fetchall() == [("kept",)]
        new.execute("UPDATE alembic_version SET version_num = 'later'")
    content = database.database_file().read_bytes()
    with pytest.raises(UserError, match="If a later release wrote it, upgrade shiwake"):
        database.prepare()
    assert database.database_file().read_bytes() == content


def test_a_later_format_and_a_path_that_sqlite_would_misread_are_refused(state_folder, monkeypatch):
    (state_folder / "format").write_text("2\n")
    with pytest.raises(UserError, match="has format 2, and this release reads 1"):
        run("models", "list")
    for name in "a?b", "a%20b":
        monkeypatch.setenv("SHIWAKE_HOME", str(state_folder / name))
        with pytest.raises(UserError, match="Set SHIWAKE_HOME to a path without"):
            run("models", "list")


def test_a_new_folder_for_data_sets_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIWAKE_DATASETS", str(tmp_path / "sets"))
    ingest(write_rows(tmp_path / "a.csv", [("late", "a")]))
    assert (tmp_path / "sets").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "secret,billing\nlate,delivery\n", {}),
        ("a.csv", "secret,billing\ntext,delivery\n", {}),
        ("a.csv", "text,a,b\nlate,secret,1\n", {"label": "a,b"}),
        ("a.json", '{"secret": {"label": "a"}}', {}),
        ("a.jsonl", '{"secret": "a"}\n{"late": "b"}\n', {}),
    ],
)
def test_in_a_flow_run_an_error_quotes_no_cell(tmp_path, monkeypatch, name, content, options):
    (tmp_path / name).write_text(content)
    for flow_run in None, "an id":
        monkeypatch.setattr(step, "flow_run_id", lambda flow_run=flow_run: flow_run)
        with pytest.raises(UserError) as raised:
            column(tmp_path / name, "label", **options)
        assert "secret" in raised.value.message
        assert ("secret" in str(raised.value)) == (flow_run is None)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's tables of connections")
def test_a_connection_has_its_user_only_while_it_is_open():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert user_at(*ends) == os.getuid()
        assert user_at(*ends) is None
