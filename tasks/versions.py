"""Changes to the registry: new versions, the champion and its history."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowException
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from shiwake.lib import saved
from shiwake.lib.errors import UserError
from shiwake.lib.gate import Verdict, compare
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.tasks.names import check_name
from shiwake.tasks.pyfunc import log_model
from shiwake.tasks.registry import (
    CHAMPION,
    DATA,
    aliases_of,
    find_version,
    open_logged,
    open_version,
    versions_of,
)
from shiwake.tasks.step import step
from shiwake.tasks.tracking import Run, client, every, tracking_uri

_FORMER, _N_FORMER = "shiwake.former_champions", 200  # a tag of the model: their numbers, the latest last
_OURS, _GATE = "shiwake.format", "gate"
DATASET, ORIGIN = "dataset", "shiwake.origin"  # a version's tags: its data set, and the hash of its data
TURN_S = 60  # after which a version with no verdict is taken to have crashed
_RUN = re.compile(r"(?:runs:/)?(?P<id>[0-9a-f]{32})(?:/model)?")


@dataclass(frozen=True)
class Registered:
    name: str
    version: str
    run_id: str
    verdict: Verdict
    manifest: saved.Manifest

    @property
    def ref(self) -> str:
        return f"{self.name}/{self.version}"


@dataclass(frozen=True)
class Listed:
    ref: str
    aliases: list[str]
    created: datetime
    tags: dict[str, str]


@step
def register(
    name: str, folder: Path, run: Run, rival: str | None, origin: str = "", dataset: str | None = None
) -> Registered:
    """The version appears once its files are whole, and is champion if it is the first or passes the gate.

    rival is the champion that the job began with, and the only one that the version may replace.
    origin is the hash of the data, if the version was trained on it.
    """
    model, mlflow_ = Model(folder), client()
    logged, summary = log_model(run, model), model.manifest.summary
    verdict = _challenge(name, rival, model)
    tags = {
        _OURS: saved.FORMAT,
        "encoder": model.config.encoder,
        "method": model.config.method,
        "classes": len(model.classes),
        "accuracy": "" if summary.accuracy is None else f"{summary.accuracy:.1%}",
        DATASET: dataset or "",
    }
    with suppress(MlflowException):  # it exists; any other fault shows in the next call
        mlflow_.create_registered_model(name)
    made = mlflow_.create_model_version(
        name, logged.artifact_location, run.id, tags, model_id=logged.model_id
    )
    try:
        with TemporaryDirectory() as stamp:
            Path(stamp, saved.VERSION).write_text(str(made.version), encoding="utf-8")
            mlflow_.log_model_artifacts(logged.model_id, stamp, DATA)
        _wait_for_turn(made)
    except KeyboardInterrupt:  # or the next version would wait for this one's verdict
        mlflow_.set_model_version_tag(name, made.version, _GATE, "refused: it was interrupted")
        raise
    if is_overtaken := (present := champion_of(name)) != rival:
        verdict = Verdict(False, f"version {present} became the champion meanwhile")
    if verdict.passed:
        _crown(name, str(made.version))
    decision = f"{'passed' if verdict.passed else 'refused'}: {verdict.reason}"[:2000]
    mlflow_.set_model_version_tag(name, made.version, _GATE, decision)
    mlflow_.set_tag(run.id, _GATE, decision)
    mlflow_.set_tag(run.id, "model", f"{name}/{made.version}")
    if origin and not is_overtaken:  # last of all: until now, the next retrain would do the work again
        mlflow_.set_model_version_tag(name, made.version, ORIGIN, origin)
    return Registered(name, str(made.version), run.id, verdict, model.manifest)


def champion_of(name: str) -> str | None:
    return aliases_of(name).get(CHAMPION) if versions_of(name) else None


def promote(ref: str, name: str | None = None) -> str:
    """Makes a version the champion, whatever the gate said. A run's model first becomes a version of name."""
    if run := _RUN.fullmatch(ref):
        ref = _register_run(run["id"], name)
    elif name:
        raise UserError(f"--name is for a run's id, and {ref} is none. Leave it out.")
    version = find_version(ref)
    open_version(version)  # refuses one that is incomplete
    _crown(version.name, str(version.version))
    return f"{version.name}/{version.version}"


def _register_run(run_id: str, name: str | None) -> str:
    try:
        run = client().get_run(run_id)
    except MlflowException:
        raise UserError(f"There is no run {run_id}. `shiwake grid FILE --dry-run` lists a grid's.") from None
    if run.info.status != "FINISHED" or not (run.outputs and run.outputs.model_outputs):
        raise UserError(f"The run {run_id} has no finished model. Give the run of a finished cell.")
    name = name or client().get_experiment(run.info.experiment_id).name
    check_name(name)
    logged = client().get_logged_model(run.outputs.model_outputs[0].model_id)
    model = open_logged(logged.artifact_location, None)
    if not model.config.false_reject:
        tell(Notice("This cell rejects nothing. To have texts called unknown, classify with --false-reject."))
    if model.config.tuning.stop_on == "held_out":
        tell(Notice("This cell stopped early on its held-out rows, so it may reject more than is asked."))
    return register(name, model.folder, Run(run_id, run.info.experiment_id), champion_of(name)).ref


def roll_back(name: str) -> str:
    """Restores the champion before the present one. Each further call goes one further back."""
    present, versions = str(find_version(name).version), versions_of(name)
    former = [number for number in _former(name) if number in versions]
    while former and former[-1] == present:
        former.pop()
    if not former:
        raise UserError(
            f"{name} had no champion before version {present}. "
            f"Choose one with `shiwake models promote {name}/N`."
        )
    open_version(versions[former[-1]])
    client().set_registered_model_alias(name, CHAMPION, former[-1])
    client().set_registered_model_tag(name, _FORMER, " ".join(former[:-1]))
    return f"{name}/{former[-1]}"


def delete(refs: Sequence[str]) -> list[str]:
    """With their files. None is deleted if one is missing or has an alias."""
    found = {f"{version.name}/{version.version}": version for version in map(find_version, refs)}
    for ref, version in found.items():
        if aliases := [x for x, number in aliases_of(version.name).items() if number == str(version.version)]:
            raise UserError(f"{ref} has the alias {aliases[0]}. Move that to another version first.")
    for version in found.values():
        client().delete_model_version(version.name, version.version)
        if _OURS in version.tags:  # another tool's version may share its files
            get_artifact_repository(str(version.source), tracking_uri()).delete_artifacts()
    return list(found)


def list_versions(name: str | None = None) -> list[Listed]:
    if name is None:
        models = every(client().search_registered_models)
        names = [m.name for m in models if any(_OURS in v.tags for v in m.latest_versions)]
        return [listed for name in sorted(names) for listed in list_versions(name)]
    if not (versions := versions_of(name)):
        find_version(name)  # says that there is none
    aliases = aliases_of(name)
    return [
        Listed(
            f"{name}/{number}",
            [alias for alias, target in aliases.items() if target == number],
            datetime.fromtimestamp(version.creation_timestamp / 1000),
            version.tags,
        )
        for number, version in versions.items()
    ]


def _wait_for_turn(made: ModelVersion) -> None:
    """Until each earlier version has its verdict, or has had the time for it.

    MLflow has no lock and no conditional write, but it numbers versions in order, from whichever machine.
    """
    started = time.monotonic()
    while any(
        int(other.version) < int(made.version)
        and _GATE not in other.tags
        and (made.creation_timestamp - other.creation_timestamp) / 1000 + time.monotonic() - started < TURN_S
        for other in versions_of(made.name).values()
    ):
        time.sleep(0.2)


def _challenge(name: str, number: str | None, challenger: Model) -> Verdict:
    if number is None:
        return Verdict(True, "there was none before")
    try:
        champion = open_version(find_version(f"{name}/{number}"))
    except UserError:
        return Verdict(False, f"the champion, version {number}, cannot be opened to compare it with")
    return compare(champion, challenger)


def _former(name: str) -> list[str]:
    return str(client().get_registered_model(name).tags.get(_FORMER) or "").split()


def _crown(name: str, number: str) -> None:
    """The history is written first. If the alias then fails to move, roll_back skips the extra entry."""
    if (present := aliases_of(name).get(CHAMPION)) not in (None, number):
        former = [*_former(name), str(present)][-_N_FORMER:]
        client().set_registered_model_tag(name, _FORMER, " ".join(former))
    client().set_registered_model_alias(name, CHAMPION, number)
