"""The steps that only a retrain has: what to train on and with, and telling how it went."""

import re

from shiwake.lib.config import Config
from shiwake.tasks.alerts import alert
from shiwake.tasks.datasets import REFERENCE, load_manifest, pin
from shiwake.tasks.registry import open_model
from shiwake.tasks.step import flow_run_id, step
from shiwake.tasks.versions import Registered, champion_of


@step
def latest_data(dataset: str) -> tuple[str, str]:
    """Of a data set that exists: the name of its present version, and that version's hash."""
    named = REFERENCE.fullmatch(dataset)
    manifest = named and load_manifest(named["name"], int(named["version"]) if named["version"] else None)
    assert manifest
    return pin(dataset, manifest), manifest.sha256


@step
def settings_of(name: str) -> Config:
    number = champion_of(name)
    return open_model(f"{name}/{number}").config if number else Config()


@step
def announce(made: Registered, dataset: str) -> None:
    outcome = "promoted" if made.verdict.passed else "refused"
    message = f"{made.ref}, trained on {dataset}, was {outcome}: {made.verdict.reason}."
    if not made.verdict.passed:
        message += f" To use it anyway: shiwake models promote {made.ref}"
        alert("retrain-refused", made.name, message)
    if flow_run_id():
        from prefect.artifacts import create_table_artifact

        row = {"version": made.ref, "data": dataset, "outcome": outcome, "reason": made.verdict.reason}
        key = "retrain-" + (re.sub("[^a-z0-9]+", "-", made.name.lower()).strip("-") or "model")
        create_table_artifact([row | {"MLflow run": made.run_id}], key)
