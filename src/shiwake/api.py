"""Models from Python."""

from pathlib import Path

from shiwake.lib.model import Model
from shiwake.tasks.registry import REFERENCE, open_model


def load(ref: str | Path) -> Model:
    """NAME (its champion), NAME@alias, NAME/3, or a model's folder.

    If no tracking URI has been set, loading by name points MLflow at the state folder, so that
    mlflow.pyfunc.load_model("models:/NAME@champion") finds the same models.
    """
    if isinstance(ref, str) and REFERENCE.fullmatch(ref) and not Path(ref).is_dir():
        import mlflow

        from shiwake.tasks.tracking import tracking_uri

        mlflow.set_tracking_uri(tracking_uri())
    return open_model(ref)
