"""Ray: the cluster that RAY_ADDRESS names, or else one on this machine that never calls out."""

import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

from shiwake.lib.quiet import SILENT
from shiwake.tasks.home import home
from shiwake.tasks.storage import Disk

Purpose = Literal["training", "scoring"]
_REAL_HOME = "SHIWAKE_REAL_HOME"


def head_environment() -> dict[str, str]:
    """What every head on this machine must be started with.

    A head asks the Azure, GCP and AWS metadata addresses where it runs, whatever the usage-stats switch says,
    unless its HOME holds a ray_bootstrap_config.yaml. So it is lent a HOME that does.
    """
    private = home("ray")
    (private / "ray_bootstrap_config.yaml").write_text("{}\n")
    Disk().create(str(private / "token"), secrets.token_hex(32).encode())
    (private / "token").chmod(0o600)
    return SILENT | {
        "HOME": str(private),
        _REAL_HOME: os.environ.get(_REAL_HOME) or str(Path.home()),
        "SHIWAKE_HOME": str(home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN_PATH": str(private / "token"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # by default, workers all but stop while anything else runs
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",  # there is no other node to hand work to
    }


def temporary_folder() -> str:
    """For a head. Not in the state folder: a socket's path must fit in about 100 bytes."""
    return tempfile.mkdtemp(prefix="shiwake-", dir="/tmp" if os.name == "posix" else None)


@contextmanager
def connected() -> Iterator[None]:
    """For a job's own process: see jobs.py."""
    # Or a thread that outlives the block would start a head of its own, without the precautions above.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    is_ours = os.environ.get("RAY_ADDRESS", "") in ("", "local")
    environment = head_environment() if is_ours else {}
    os.environ.update(environment)
    options: dict[str, Any] = {"log_to_driver": False}
    if real_home := os.environ.get(_REAL_HOME):  # a job needs the user's caches and keys
        os.environ["HOME"] = real_home
        options["runtime_env"] = {"env_vars": {"HOME": real_home}}
    import ray

    if not is_ours:
        with ray.init(**options):
            yield
        return
    temporary = temporary_folder()
    try:
        with patch.dict(os.environ, environment):
            ray.init("local", include_dashboard=False, _temp_dir=temporary, **options)
        yield
    finally:
        ray.shutdown()
        shutil.rmtree(temporary, ignore_errors=True)


def node_sizes(purpose: Purpose) -> list[tuple[float, float]]:
    """The CPUs and GPUs of each node that the cluster has for the purpose, or that its autoscaler may add."""
    nodes = _nodes()
    nodes = [node for node in nodes if purpose in node] or nodes
    return [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]


def reservation(purpose: Purpose) -> dict[str, float]:
    """What a worker asks for to stay on the nodes that have a custom resource of that name, if any have."""
    return {purpose: 0.001} if any(purpose in node for node in _nodes()) else {}


def _nodes() -> list[Mapping[str, float]]:
    import ray
    from ray._private.state import state

    scaling = state.get_cluster_config()
    if not (scaling and any(group.max_count for group in scaling.node_group_configs)):
        return [node["Resources"] for node in ray.nodes() if node["Alive"]]
    groups = scaling.node_group_configs
    return [g.resources for g in groups for _ in range(min(g.max_count, 1000) if g.max_count >= 0 else 1000)]
