"""A real Ray cluster of two nodes on loopback, in a process of its own."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from shiwake.tasks import processes
from shiwake.tasks.cluster import head_environment, temporary_folder

TOKEN = secrets.token_hex(32)  # one for every cluster: a process reads its token once


@contextmanager
def two_nodes(cpus_each=1, purposes=()):
    """Gives the variables that send a job there through the Jobs API. purposes has one for each node."""
    environment = head_environment() | {"RAY_AUTH_TOKEN": TOKEN}
    environment["SPT_NOENV"] = "1"  # Ray's process titles then leave the environment readable
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    environment["RAY_TMPDIR"] = temporary = temporary_folder()
    command = [sys.executable, __file__, str(cpus_each), *purposes]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)
    try:
        address = next(line for line in process.stdout if line.startswith("http://")).strip()
        yield {"RAY_ADDRESS": address, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": TOKEN}
    finally:
        processes.stop(process.pid)
        process.communicate()
        shutil.rmtree(temporary, ignore_errors=True)


def live_jobs(*, stop=False):
    """Asked in a new process, since Ray reads its token once."""
    program = f"""
from ray.job_submission import JobSubmissionClient
jobs = JobSubmissionClient()
for job in jobs.list_jobs():
    if not job.status.is_terminal():
        print(job.submission_id)
        {stop} and jobs.stop_job(job.submission_id)
"""
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


if __name__ == "__main__":
    assert Path("~/ray_bootstrap_config.yaml").expanduser().exists()
    os.environ["RAY_AUTH_MODE"] = "token"
    from ray.cluster_utils import Cluster

    node = {"num_cpus": int(sys.argv[1]), "object_store_memory": 300 << 20}
    head = {"include_dashboard": True, "dashboard_port": 0, "dashboard_agent_listen_port": 0}
    first, second = [{"resources": {purpose: 1}} for purpose in sys.argv[2:]] or [{}, {}]
    cluster = Cluster(initialize_head=True, head_node_args=node | head | first)
    cluster.add_node(**node | second)
    print(f"http://{cluster.webui_url}", flush=True)
    sys.stdin.read()
    cluster.shutdown()
