"""Servers on loopback, each a process group that is stopped by its id."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from urllib.request import urlopen

from shiwake.lib.errors import UserError
from shiwake.tasks.database import artifacts_uri
from shiwake.tasks.home import home
from shiwake.tasks.processes import not_outliving_us, stop

HOST = "127.0.0.1"
_START_TIMEOUT_S = 180


def check_port(port: int, flag: str = "--port") -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another {flag}."
        ) from None


def start(name: str, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    with suppress(FileNotFoundError):  # it may say why the last one ended
        (home("logs") / f"{name}.log").replace(home("logs") / f"{name}.old.log")
    with (home("logs") / f"{name}.log").open("wb") as log:
        return subprocess.Popen(
            command,
            env=os.environ | dict(environment),
            cwd=home(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def wait_until_up(name: str, process: subprocess.Popen[bytes], url: str) -> None:
    def answers() -> bool:
        with suppress(OSError), urlopen(url, timeout=5):
            return True
        return False

    wait_until(name, process, answers)


def wait_until(name: str, process: subprocess.Popen[bytes], is_up: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not is_up():
        if process.poll() is not None or time.monotonic() > deadline:
            raise UserError(f"The {name} process did not start. Its log is {home('logs') / name}.log.")
        time.sleep(0.2)


def start_mlflow(port: int) -> subprocess.Popen[bytes]:
    from shiwake.tasks.tracking import client, tracking_uri

    client()  # builds the database
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port)]
    # For its owner alone. Otherwise a header could name another connection as the client's.
    command += ["--app-name", "shiwake", "--uvicorn-opts=--no-proxy-headers", "--no-serve-artifacts"]
    command += ["--default-artifact-root", artifacts_uri()]
    switches = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),  # it may hold a password, and anyone can read a command
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several more processes, for LLM tracing
        "MLFLOW_ENABLE_ASSISTANT_SANDBOX": "true",  # or the UI's assistant runs commands on the host
    }
    return start("mlflow", command, switches)


@contextmanager
def mlflow_server(port: int) -> Iterator[subprocess.Popen[bytes]]:
    check_port(port)
    server = start_mlflow(port)
    try:
        with not_outliving_us(server.pid):
            wait_until_up("mlflow", server, f"http://{HOST}:{port}/health")
            yield server
    finally:
        stop(server.pid)
        server.wait()
