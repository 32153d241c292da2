"""MLflow's runs: on the server that MLFLOW_TRACKING_URI names, or else on SQLite in the state folder."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from unittest.mock import patch

import mlflow
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
from mlflow.utils import get_results_from_paginated_fn
from mlflow.utils.time import get_current_time_millis

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Epoch, Event, listening
from shiwake.lib.quiet import muted
from shiwake.tasks import database
from shiwake.tasks.home import home


def tracking_uri() -> str:
    if mlflow.is_tracking_uri_set():
        return mlflow.get_tracking_uri()
    return database.database_uri()


def is_served() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def client() -> MlflowClient:
    return _connect(tracking_uri())


@cache
def _connect(uri: str) -> MlflowClient:
    # The first call builds the database, which two processes must not do at once. Later calls to a server
    # wait minutes for it to come back, but a wrong address should not take that long to tell.
    with (
        FileLock(home("mlflow") / "schema.lock"),
        patch.dict(os.environ, MLFLOW_HTTP_REQUEST_MAX_RETRIES="1"),
    ):
        if database.is_ours(uri):
            database.prepare()
        try:
            connected = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
            connected.search_registered_models(max_results=1)
        except MlflowException as error:
            raise UserError(
                f"Cannot use MLflow: {error.message.splitlines()[0][:300]} "
                "Check MLFLOW_TRACKING_URI, or unset it to use the state folder."
            ) from None
        except ImportError as error:
            raise UserError(
                f"MLFLOW_TRACKING_URI needs a database driver ({error}). Install it; the extra `servers` "
                "has the one for postgresql+psycopg2://."
            ) from None
    return connected


def every(search: Callable[..., Any], *args: Any, **query: Any) -> list[Any]:
    """All the pages of one of the client's searches."""
    return list(
        get_results_from_paginated_fn(
            lambda n, token: search(*args, max_results=n, page_token=token, **query), 1000
        )
    )


def experiment_name(name: str) -> str:
    """MLflow's own Default keeps its artifacts under the working directory."""
    return "Default (shiwake)" if name == "Default" else name


def experiment_id(name: str) -> str:
    mlflow_, name = client(), experiment_name(name)
    if (found := mlflow_.get_experiment_by_name(name)) is None:
        # Without a server, artifacts would go under whichever folder the command was run in.
        location = None if is_served() else database.artifacts_uri()
        try:
            return str(mlflow_.create_experiment(name, location))
        except MlflowException:  # another process was first
            if (found := mlflow_.get_experiment_by_name(name)) is None:
                raise
    if found.lifecycle_stage != "active":
        mlflow_.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


@dataclass(frozen=True)
class Run:
    id: str
    experiment_id: str
    _waiting: list[Metric] = field(default_factory=list, compare=False)

    def log_params(self, params: Mapping[str, Any]) -> None:
        """Nested settings get dotted names. Those left at None are left out."""
        client().log_batch(self.id, params=[Param(key, str(value)) for key, value in flat(params)])

    def log_metrics(self, metrics: Mapping[str, Any], step: int = 0, wait_ms: int = 0) -> None:
        """Of the values that are numbers. With wait_ms, they may be sent with a later call's."""
        now = get_current_time_millis()
        numbers = {key: value for key, value in metrics.items() if isinstance(value, int | float)}
        self._waiting.extend(Metric(key, float(value), now, step) for key, value in numbers.items())
        if self._waiting and now - self._waiting[0].timestamp >= wait_ms:
            client().log_batch(self.id, self._waiting)
            self._waiting.clear()

    def log_table(self, name: str, rows: list[dict[str, Any]]) -> None:
        """For figures by class: a class's name may hold characters that a metric's may not."""
        if rows:
            with muted():
                client().log_table(
                    self.id, {key: [row[key] for row in rows] for key in rows[0]}, f"{name}.json"
                )

    def log_input(self, name: str, uri: str, sha256: str, context: str) -> None:
        source = json.dumps({"uri": uri, "sha256": sha256}, ensure_ascii=False)
        dataset = Dataset(name[-250:], sha256[:32], "s3" if uri.startswith("s3://") else "local", source)
        client().log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])])

    def end(self, status: str = "FINISHED") -> None:
        self.log_metrics({})
        client().set_terminated(self.id, status)

    def hear(self, event: Event) -> None:
        if isinstance(event, Epoch):
            is_brief = event.metrics["epoch_seconds"] < 1  # sending would take as long as the epoch
            self.log_metrics(event.metrics, event.number, 2000 * is_brief)


def start_run(experiment: str, name: str | None = None, tags: Mapping[str, str] | None = None) -> Run:
    info = client().create_run(experiment_id(experiment), tags=dict(tags or {}), run_name=name).info
    return Run(info.run_id, info.experiment_id)


@contextmanager
def recording(
    experiment: str, name: str | None = None, tags: Mapping[str, str] | None = None
) -> Iterator[Run]:
    """A run that takes the block's epochs as metrics, and ends as the block does."""
    run = start_run(experiment, name, tags)
    try:
        with listening(run.hear):
            yield run
    except BaseException as error:
        with suppress(MlflowException):
            run.end("FAILED" if isinstance(error, Exception) else "KILLED")
        if isinstance(error, MlflowException) and error.get_http_status_code() >= 500:
            raise UserError(
                f"MLflow or its storage failed: {error.message.splitlines()[0][:300]} "
                "When it is back, run the command again."
            ) from error
        raise
    run.end()


def flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value
