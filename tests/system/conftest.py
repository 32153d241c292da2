import os
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from tests.system.mlflow_server import MlflowServer
from tests.system.ray_cluster import two_nodes
from tests.system.s3_server import S3Server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A system test that cannot run has shown nothing, so a skip is a failure."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """The s3:// URI of an empty bucket. The AWS_* variables point at its server, for child processes too."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()


@pytest.fixture(scope="session")
def mlflow_server(s3_server):
    with MlflowServer(s3_server) as server:
        yield server


@pytest.fixture(scope="module")
def nodes(request, tmp_path_factory, s3_server):
    folder, cpus_each = tmp_path_factory.mktemp("cluster"), getattr(request.module, "CPUS_A_NODE", 1)
    with ExitStack() as stack:
        with patch.dict(os.environ, s3_server.environment, SHIWAKE_HOME=str(folder)):
            variables = stack.enter_context(two_nodes(cpus_each, getattr(request.module, "PURPOSES", ())))
        yield variables, folder


@pytest.fixture
def cluster(nodes, s3_bucket, monkeypatch):
    """Sends jobs to two nodes, and their work through S3. Gives the state folder of the nodes' processes."""
    for name, value in (nodes[0] | {"SHIWAKE_WORK": f"{s3_bucket}/work"}).items():
        monkeypatch.setenv(name, value)
    return nodes[1]
