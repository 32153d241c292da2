"""The state folder."""

import os
from pathlib import Path


def home(*parts: str) -> Path:
    """A folder under SHIWAKE_HOME, made if need be. The state holds users' texts, so it is private."""
    root = Path(os.environ.get("SHIWAKE_HOME") or "~/.shiwake").expanduser().resolve()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.joinpath(*parts[:1]).mkdir(mode=0o700, exist_ok=True)  # the user may have made root
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def mlflow_database() -> Path:
    return home("mlflow") / "mlflow.db"
