"""In a network namespace with nothing but loopback, under strace, which also shows attempts that fail."""

import ipaddress
import os
import re
import subprocess
import sys

import pyarrow.parquet as pq

from shiwake.lib.encoders import MULTILINGUAL
from shiwake.lib.quiet import SILENT
from shiwake.tasks.hub import fetch_encoder
from tests import tiny
from tests.commands import SHIWAKE, write_labelled
from tests.system.processes import started_with

ADDRESS = re.compile(r'inet_addr\("(.+?)"\)|inet_pton\(AF_INET6, "(.+?)"')
LOAD = "import shiwake; print(*shiwake.load('demo').predict(['返金してほしい', 'ぬぬぬぬ'])['status'])"
AS_MLFLOW_MODEL = """
import sys, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model("models:/demo@champion")
print(*model.predict(pandas.DataFrame({"text": ["返金してほしい", "ぬぬぬぬ"]}))["status"])
"""


def traced(log, *command, **variables):
    """Standard output, and each call that named an address beyond loopback."""
    watch = ["strace", "--seccomp-bpf", "-f", "-qq", "-o", log, "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *watch, *command]
    # As on a user's machine: the product itself has to set the switches. A proxy would hide a call out.
    ours = {*SILENT, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "PREFECT_HOME", "CI", "PYTEST_CURRENT_TEST"}
    environment = {k: v for k, v in os.environ.items() if k not in ours and not k.lower().endswith("_proxy")}
    ended = subprocess.run(
        ["unshare", "-rn", *inside], env=environment | variables, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    calls = log.read_text(errors="replace").splitlines()
    return ended.stdout, [
        call for call in calls if any(map(is_outside, ADDRESS.findall(call))) or "htons(53)" in call
    ]


def is_outside(spellings):
    address = ipaddress.ip_address("".join(spellings))
    return not (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_the_trace_shows_an_attempt(tmp_path):
    # An address kept for documentation, in a namespace that has no route to anywhere.
    program = "import socket; socket.socket().connect_ex(('192.0.2.1', 9))"
    assert len(traced(tmp_path / "trace", sys.executable, "-c", program)[1]) == 1


def test_the_demo_load_and_the_mlflow_model_stay_on_loopback(tmp_path, state_folder):
    fetch_encoder(MULTILINGUAL)
    said, outside = traced(tmp_path / "trace", SHIWAKE, "demo")
    assert outside == []
    assert started_with(state_folder) == []
    assert "demo/1 is the champion" in said
    assert set(pq.read_table(state_folder / "demo" / "sorted.parquet")["status"].to_pylist()) == {
        "known",
        "unknown",
    }
    assert (state_folder / "prefect" / "prefect.db").stat().st_size

    assert traced(tmp_path / "trace", sys.executable, "-c", LOAD) == ("known unknown\n", [])
    # This program imports MLflow and never shiwake, so MLflow's own switch is its to set.
    uri, switch = f"sqlite:///{state_folder}/mlflow/mlflow.db", {"MLFLOW_DISABLE_TELEMETRY": "true"}
    assert traced(tmp_path / "trace", sys.executable, "-c", AS_MLFLOW_MODEL, uri, **switch) == (
        "known unknown\n",
        [],
    )


def test_the_services_of_up_stay_on_loopback(tmp_path, state_folder):
    data = write_labelled(tmp_path / "labelled.csv", tiny.labelled())
    script = '"$0" up && "$0" ingest "$1" --name d && "$0" deploy d --name m; "$0" down'
    said, outside = traced(tmp_path / "trace", "sh", "-c", script, SHIWAKE, data)
    assert outside == []
    assert "MLflow   http://127.0.0.1:5000" in said
    assert "retrain/m" in said
    assert "Stopped: worker, ray, prefect, mlflow." in said
    assert started_with(state_folder) == []
