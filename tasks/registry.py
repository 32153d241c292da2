"""Opens the model that a REF names: NAME, NAME@alias, NAME/3 or a folder."""

import hashlib
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shiwake.lib import saved
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.tasks.database import artifacts_uri, as_path, database_file, is_ours
from shiwake.tasks.home import home
from shiwake.tasks.names import NAME, check_name
from shiwake.tasks.storage import staging

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
DATA = "data/model"  # where the model's own folder lies in MLflow's
REFERENCE = re.compile(rf"(?P<name>{NAME})(?:/(?P<version>[0-9]{{1,9}})|@(?P<alias>[\w-]+))?")


def open_model(ref: str | Path) -> Model:
    """A registered name comes before a folder of that name, which may be an old export."""
    folder = Path(ref).expanduser()
    named = REFERENCE.fullmatch(ref) if isinstance(ref, str) else None
    if named and not folder.is_dir() and (model := _from_state_folder(named)):
        return model
    if named and (not folder.is_dir() or versions_of(named["name"])):
        if (folder / saved.MANIFEST).is_file():
            tell(Notice(f"Using the registered model {ref}. For the folder of that name, give ./{ref}."))
        return open_version(find_version(str(ref)))
    if not folder.is_dir():
        raise UserError(
            f"There is no model folder {ref}. Give a folder that `shiwake models export` wrote, "
            "or NAME, NAME@alias or NAME/3 as `shiwake models list` shows them."
        )
    return Model(folder.resolve())


def _from_state_folder(named: re.Match[str]) -> Model | None:
    """Importing MLflow takes as long as scoring two thousand rows. Whatever this misses is left to it."""
    uris = filter(None, (os.environ.get(f"MLFLOW_{x}_URI") for x in ("TRACKING", "REGISTRY")))
    if "mlflow" in sys.modules or not all(map(is_ours, uris)):
        return None
    query = """
        SELECT version, source FROM model_versions WHERE name = :name AND instr(source, :here) = 1
        AND version = coalesce(:version + 0, (
            SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias
        ))
    """
    uri = f"{database_file().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        wanted = named.groupdict() | {"alias": named["alias"] or CHAMPION, "here": f"{artifacts_uri()}/"}
        for version, source in database.execute(query, wanted):
            model = Model(as_path(source) / DATA)
            model.version = str(version)
            return model
    return None


def versions_of(name: str) -> dict[str, ModelVersion]:
    """By number, oldest first. Empty if there is no such model."""
    from shiwake.tasks.tracking import client, every

    check_name(name)
    found = every(client().search_model_versions, f"name = '{name}'")
    found.sort(key=lambda version: int(version.version))
    return {str(version.version): version for version in found}


def aliases_of(name: str) -> dict[str, str]:
    """Of a model that exists: each alias and its version's number."""
    from shiwake.tasks.tracking import client

    return {alias: str(number) for alias, number in client().get_registered_model(name).aliases.items()}


def find_version(ref: str) -> ModelVersion:
    if (named := REFERENCE.fullmatch(ref)) is None:
        raise UserError(f"{ref!r} names no registered model. Give NAME, NAME@alias or NAME/3.")
    name, alias = named["name"], named["alias"] or CHAMPION
    if not (versions := versions_of(name)):
        raise UserError(
            f"There is no model named {name!r}. `shiwake models list` shows those there are, "
            f"and `shiwake train DATA --name {name}` makes it."
        )
    number = str(int(named["version"])) if named["version"] else aliases_of(name).get(alias)
    if number not in versions:
        lacked = f"version {number}" if named["version"] else f"alias {alias!r}"
        latest = f"{name}/{list(versions)[-1]}"
        raise UserError(
            f"The model {name} has no {lacked}. Its latest version is {latest}; "
            f"`shiwake models list {name}` shows all, and `shiwake models promote` sets the champion."
        )
    return versions[number]


def open_version(version: ModelVersion) -> Model:
    return open_logged(str(version.source), str(version.version))


def open_logged(location: str, version: str | None) -> Model:
    """In place where the artifacts are on this machine, and otherwise from a copy in the state folder."""
    from mlflow.artifacts import download_artifacts
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    from shiwake.tasks.tracking import tracking_uri

    source = f"{location}/{DATA}"
    if is_local_uri(source, is_tracking_or_registry_uri=False):
        folder = Path(local_file_uri_to_path(source))
    elif not (folder := home("models") / hashlib.sha256(source.encode()).hexdigest()[:32]).exists():
        with staging(str(folder.parent)) as staged:
            fetched = Path(download_artifacts(source, dst_path=str(staged), tracking_uri=tracking_uri()))
            _publish(fetched, folder, version)
    model = Model(folder)
    model.version = version
    return model


def export_model(ref: str, out: Path) -> Model:
    model, out = open_model(ref), out.expanduser().resolve()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} already exists. Give --out a new or empty folder.")
    with staging(str(out.parent)) as staged:
        _publish(shutil.copytree(model.folder, staged / "model"), out, model.version)
    return model


def _publish(staged: Path, folder: Path, version: str | None) -> None:
    saved.read_manifest(staged)
    if version:
        (staged / saved.VERSION).write_text(version, encoding="utf-8")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.rename(folder)
    except OSError:
        if not (folder / saved.MANIFEST).is_file():  # otherwise another process was first
            raise
