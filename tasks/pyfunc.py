"""A saved model as an MLflow model. MLflow loads it through this module, so its folder holds no code."""

import json
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, DataType

from shiwake.lib.model import Model
from shiwake.lib.quiet import muted
from shiwake.lib.sorter import result_schema
from shiwake.tasks.registry import DATA
from shiwake.tasks.tracking import Run, client

_TYPES = {"int64": "long", "bool": "boolean", "double": "double", "string": "string"}


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, frame: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict(frame["text"], false_reject=(params or {}).get("false_reject"))


def _load_pyfunc(path: str) -> Predictor:
    return Predictor(Model(Path(path)))


def log_model(run: Run, model: Model) -> LoggedModel:
    mlflow_ = client()
    logged = mlflow_.create_logged_model(run.experiment_id, "model", run.id)
    with tempfile.TemporaryDirectory() as temporary, muted():
        # Wrapped around an empty folder, which spares a copy of the weights.
        wrapper, empty = Path(temporary, "wrapper"), Path(temporary, Path(DATA).name)
        empty.mkdir()
        mlflow.pyfunc.save_model(
            wrapper,
            loader_module=__name__,
            data_path=str(empty),
            mlflow_model=mlflow.models.Model(run_id=run.id, model_id=logged.model_id),
            signature=_signature(model),
            pip_requirements=[_requirement()],
        )
        mlflow_.log_model_artifacts(logged.model_id, str(wrapper))
    mlflow_.log_model_artifacts(logged.model_id, str(model.folder), DATA)
    mlflow_.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    return mlflow_.finalize_logged_model(logged.model_id, "READY")


def _signature(model: Model) -> ModelSignature:
    outputs = [
        ColSpec(_TYPES.get(str(field.type), Array(DataType.string)), field.name, required=False)
        for field in result_schema(model.multi_label)
    ]
    rate = ParamSpec("false_reject", "double", float(model.config.false_reject))
    return ModelSignature(Schema([ColSpec("string", "text")]), Schema([*outputs]), ParamSchema([rate]))


def _requirement() -> str:
    """From where this copy was installed: under the bare name, an index may offer a stranger's package."""
    installed = distribution("shiwake")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"shiwake @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"shiwake @ {origin['url']}" if origin else f"shiwake=={installed.version}"
