"""The steps that only a retrain has: whether to train, on what and with what, and telling how it went."""

import re
from collections.abc import Mapping
from typing import Any

from shiwake.lib.config import Config
from shiwake.lib.encoders import BY_LANGUAGE
from shiwake.lib.protocols import merged
from shiwake.tasks.alerts import alert
from shiwake.tasks.datasets import REFERENCE, load_manifest, pin
from shiwake.tasks.keeping import keep_reviewed
from shiwake.tasks.registry import find_version, open_version, versions_of
from shiwake.tasks.step import flow_run_id, step
from shiwake.tasks.tracking import client, flat
from shiwake.tasks.versions import DATASET, ORIGIN, Registered, champion_of


@step
def latest_data(dataset: str) -> tuple[str, str]:
    """Of a data set that exists: the name of its present version, and that version's hash."""
    named = REFERENCE.fullmatch(dataset)
    manifest = named and load_manifest(named["name"], int(named["version"]) if named["version"] else None)
    assert manifest
    return pin(dataset, manifest), manifest.sha256


@step
def carry_over(name: str, dataset: str) -> None:
    """What `add` and `calibrate` gave the champion, if that went into another data set than this."""
    stored = re.split("[/:]", dataset)[0]
    if champion_of(name) and (version := find_version(name)).tags.get(DATASET) != stored:
        keep_reviewed(stored, name, open_version(version))


@step
def made_from(name: str, data_sha256: str, settings: Mapping[str, Any]) -> str | None:
    """The last version that the gate judged, if it came from this data and has these settings."""
    judged = [version for version in versions_of(name).values() if ORIGIN in version.tags]
    if not judged or judged[-1].tags[ORIGIN] != data_sha256:
        return None
    params = client().get_run(str(judged[-1].run_id)).data.params if settings else {}
    is_same = all(
        params.get(key) == str(value)
        or (key in ("encoder", "method") and value == "auto")
        or (key == "encoder" and params.get(key) in BY_LANGUAGE.get(value, ()))
        for key, value in flat(settings)
    )
    return f"{name}/{judged[-1].version}" if is_same else None


@step
def settings_of(name: str, changes: Mapping[str, Any]) -> Config:
    config = open_version(find_version(name)).config if champion_of(name) else Config()
    return Config.parse(merged(config.model_dump(), changes))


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
