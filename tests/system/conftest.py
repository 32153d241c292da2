import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A system test that cannot run has shown nothing, so a skip is a failure."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
