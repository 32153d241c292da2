import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from shiwake.lib.collecting import collect_seldom  # any of shiwake switches the libraries' telemetry off

collect_seldom()

for name in list(os.environ):
    if name.startswith(("AWS_", "PREFECT_API_")) or name in (
        "COLUMNS",
        "RAY_ADDRESS",
        "RAY_API_SERVER_ADDRESS",
        "MLFLOW_TRACKING_URI",
        "MLFLOW_REGISTRY_URI",
    ):
        del os.environ[name]
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ["OMP_NUM_THREADS"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
_prefect_home = tempfile.TemporaryDirectory()  # read once, at import
os.environ["PREFECT_HOME"] = _prefect_home.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """No test touches the user's own state."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SHIWAKE_HOME", str(folder))
    yield folder
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # shiwake.load points MLflow at this folder
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, laid out as docs/data.md describes."""
    folder = Path(os.environ.get("SHIWAKE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set SHIWAKE_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests import tiny

    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_encoder):
    """Trained on tiny.labelled() with the default settings. Tests leave its folder as it is."""
    from tests import tiny

    return tiny.train(tmp_path_factory.mktemp("model"), tiny_encoder)
