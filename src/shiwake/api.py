"""Models from Python."""

import os
import sys
from pathlib import Path

from shiwake.lib.model import Model
from shiwake.tasks.database import database_uri
from shiwake.tasks.registry import REFERENCE, open_model


def load(ref: str | Path) -> Model:
    """NAME (its champion), NAME@alias, NAME/3, or a model's folder.

    If no tracking URI has been set, loading by name points MLflow at the state folder, so that
    mlflow.pyfunc.load_model("models:/NAME@champion") finds the same models.
    """
    if isinstance(ref, str) and REFERENCE.fullmatch(ref) and not Path(ref).is_dir():
        mlflow = sys.modules.get("mlflow")  # importing it takes seconds
        if mlflow and not mlflow.is_tracking_uri_set():
            mlflow.set_tracking_uri(database_uri())
        elif not mlflow and not os.environ.get("MLFLOW_TRACKING_URI"):
            os.environ["MLFLOW_TRACKING_URI"] = database_uri()
    return open_model(ref)
