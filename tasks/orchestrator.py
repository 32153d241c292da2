"""A Prefect server on the state folder, for the length of one job."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from filelock import FileLock
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import temporary_settings

from shiwake.lib.progress import Advance, tell
from shiwake.tasks.home import home
from shiwake.tasks.processes import not_outliving_us

_START_TIMEOUT_S = 300  # the first start builds the database


def server_settings(password: str) -> dict[Any, Any]:
    """It has a password because loopback is open to every user of the machine, and to web pages."""
    folder = home("prefect")
    return {
        "PREFECT_HOME": folder,
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_MEMO_STORE_PATH": folder / "memo_store.toml",
    }


@contextmanager
def reporting_to(url: str, password: str) -> Iterator[None]:
    settings: dict[Any, Any] = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
    with temporary_settings(settings):
        try:
            yield
        finally:  # while the server can still take what they hold
            APILogWorker.drain_all()
            EventsWorker.drain_all()


@contextmanager
def embedded_prefect() -> Iterator[None]:
    password = f"shiwake:{secrets.token_hex()}"
    settings = server_settings(password)
    settings["PREFECT_API_BLOCKS_REGISTER_ON_START"] = False
    watchers = ExitStack()

    class Server(SubprocessASGIServer):
        def _run_uvicorn_command(self) -> subprocess.Popen[Any]:
            # Out of Ctrl-C's reach: an interrupted flow waits for its server, to report that it ended.
            with patch.object(subprocess, "Popen", partial(subprocess.Popen, start_new_session=True)):
                process = super()._run_uvicorn_command()
            watchers.enter_context(not_outliving_us(process.pid))
            return process

    server = Server()
    try:
        tell(Advance("Starting Prefect", 0, 1))
        with temporary_settings(settings), FileLock(home("prefect") / "start.lock"):
            server.start(_START_TIMEOUT_S)
        tell(Advance("Starting Prefect", 1, 1))
        with reporting_to(server.api_url, password):
            yield
    finally:
        server.stop()
        watchers.close()
