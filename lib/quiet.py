"""Keeps the libraries from calling out and from chatting. Their switches are read at import."""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

SILENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Not a URL, so that Ray's "usage stats are disabled" report fails before a socket opens.
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_MUTING = threading.RLock()  # both switches are the whole process's, and must be put back in order


def silence() -> None:
    os.environ.update(SILENT)
    direct = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost").split(",")
    if "127.0.0.1" not in direct and "*" not in direct:
        # Otherwise what goes to the embedded servers would go to the company's proxy.
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join([*direct, "127.0.0.1"])))
    if not os.environ.get("RAY_ADDRESS"):
        # Keeps a one-machine Ray on loopback. A node of a real cluster needs its own address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


@contextmanager
def muted() -> Iterator[None]:
    """For a call whose log lines and warnings would tell the user nothing. `--verbose` lets them through."""
    if logging.getLogger("shiwake").isEnabledFor(logging.INFO):
        yield
        return
    with _MUTING, warnings.catch_warnings(action="ignore"):
        logging.disable(max(before := logging.root.manager.disable, logging.WARNING))
        try:
            yield
        finally:
            logging.disable(before)
