import pytest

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
