"""The command as a process: interrupted, beside another, and quiet."""

import signal
import subprocess
import time

import psutil
import pytest

import shiwake
from tests import tiny
from tests.commands import SHIWAKE, run, write_labelled

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def is_importing(process, _):
    return any("numpy" in each.path for each in psutil.Process(process.pid).memory_maps())


def is_training(_, state_folder):
    return any(state_folder.glob("work/*/order"))


@pytest.mark.parametrize(
    ("number", "is_due"), [(signal.SIGINT, is_importing), (signal.SIGHUP, is_training)], ids=["INT", "HUP"]
)
def test_an_interruption_prints_nothing_and_leaves_nothing(tmp_path, state_folder, number, is_due):
    data = write_labelled(tmp_path / "labelled.csv", tiny.labelled())
    (tmp_path / "endless.yaml").write_text("tuning: {epochs: 100000}")
    command = [
        SHIWAKE,
        "train",
        data,
        "--name",
        "m",
        "--encoder",
        "tfidf",
        "--config",
        tmp_path / "endless.yaml",
    ]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL), **PIPES
    ) as process:
        while process.poll() is None and not is_due(process, state_folder):
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.communicate(), process.returncode) == (("", ""), 130)
    assert list(state_folder.glob("work/*")) == []
    assert "no models yet" in run("models", "list")


def test_two_commands_on_a_new_state_folder_both_succeed_and_no_library_speaks(tmp_path, tiny_encoder):
    data = write_labelled(tmp_path / "labelled.csv", tiny.labelled(70))
    command = [SHIWAKE, "train", data, "--name", "m", "--encoder", tiny_encoder]
    processes = [subprocess.Popen(command, **PIPES) for _ in range(2)]
    said, complaints = zip(*(process.communicate() for process in processes), strict=True)
    assert ([process.returncode for process in processes], complaints) == ([0, 0], ("", ""))
    assert {each.split(":")[0] for each in said} == {"Trained m/1", "Trained m/2"}
    assert shiwake.load("m").version in "12"
