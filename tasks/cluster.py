"""Ray: the cluster that RAY_ADDRESS names, or else one on this machine that never calls out."""

import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from shiwake.lib.quiet import SILENT
from shiwake.tasks.home import home
from shiwake.tasks.storage import Disk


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
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN_PATH": str(private / "token"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # by default, workers all but stop while anything else runs
    }


@contextmanager
def connected() -> Iterator[None]:
    """For a job's own process: see jobs.py."""
    # Or a thread that outlives the block would start a head of its own, without the precautions above.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    quiet: dict[str, Any] = {"log_to_driver": False}
    if os.environ.get("RAY_ADDRESS", "local") != "local":
        import ray

        with ray.init(**quiet):
            yield
        return

    real_home, environment = str(Path.home()), head_environment()
    os.environ.update(environment | {"HOME": real_home})
    import ray

    # Not in the state folder: a socket's path must fit in about 100 bytes.
    temporary = tempfile.mkdtemp(prefix="shiwake-", dir="/tmp" if os.name == "posix" else None)
    try:
        with patch.dict(os.environ, environment):
            ray.init(
                "local",
                include_dashboard=False,
                runtime_env={"env_vars": {"HOME": real_home}},  # workers need the user's caches and keys
                _temp_dir=temporary,
                **quiet,
            )
        yield
    finally:
        ray.shutdown()
        shutil.rmtree(temporary, ignore_errors=True)


def node_sizes() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each node that the cluster has, or that its autoscaler may add."""
    import ray
    from ray._private.state import state

    scaling = state.get_cluster_config()
    if scaling and scaling.node_group_configs and any(g.max_count for g in scaling.node_group_configs):
        counts = (
            (g.resources, g.max_count if g.max_count >= 0 else 1000) for g in scaling.node_group_configs
        )
        nodes = [resources for resources, count in counts for _ in range(min(count, 1000))]
    else:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]
