"""MLflow's database in the state folder. It is built whole, upgraded with MLflow, and follows the folder."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.request import url2pathname

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.quiet import muted
from shiwake.tasks.home import home
from shiwake.tasks.storage import staging

_PLACES = [  # where MLflow keeps absolute paths
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("experiments", "artifact_location"),
]


def database_file() -> Path:
    return home("mlflow") / "mlflow.db"


def database_uri() -> str:
    return _uri(database_file())


def is_ours(uri: str) -> bool:
    return uri.removeprefix("sqlite:///") == database_file().as_posix()


def artifacts_uri() -> str:
    return home("mlflow", "artifacts").as_uri()


def prepare() -> None:
    """The caller holds the schema's lock."""
    from mlflow import MlflowClient
    from mlflow.store.db.utils import _get_latest_schema_revision

    if not database_file().exists() or not database_file().stat().st_size:
        with staging(str(home("mlflow"))) as folder, muted():  # a half-built one could never be opened
            MlflowClient(new := _uri(folder / "new.db"), new).search_registered_models(max_results=1)
            (folder / "new.db").replace(database_file())
    try:
        with closing(sqlite3.connect(database_file(), timeout=60)) as database:
            ((revision,),) = database.execute("SELECT version_num FROM alembic_version")
    except (sqlite3.Error, ValueError) as error:
        raise UserError(f"Cannot read {database_file()} ({error}). Restore it from a backup.") from None
    if revision != _get_latest_schema_revision():
        _upgrade(revision)
    _follow_the_folder()


def _upgrade(revision: str) -> None:
    """On a copy, since a migration that is interrupted cannot be undone."""
    file = database_file()
    with staging(str(file.parent)) as folder:
        with closing(sqlite3.connect(file)) as old, closing(sqlite3.connect(folder / "new.db")) as new:
            old.backup(new)
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", _uri(folder / "new.db")]
        if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise UserError(
                f"This MLflow cannot upgrade {file} ({done.stderr.strip().rpartition(chr(10))[2]}). "
                "If a later release wrote it, upgrade shiwake and MLflow."
            )
        (kept := file.with_name(f"mlflow.{revision}.db")).unlink(missing_ok=True)
        kept.hardlink_to(file)
        (folder / "new.db").replace(file)
    tell(Notice(f"MLflow's database is upgraded. The one from before is {kept}."))


def _follow_the_folder() -> None:
    """A copied or moved state folder would otherwise read and write its models in the old place."""
    new = artifacts_uri()
    with closing(sqlite3.connect(database_file(), timeout=60)) as database, database:
        database.create_function("is_here", 1, lambda rest: as_path(new + rest).exists())
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (old,) in database.execute(query, ["file:///%/mlflow/artifacts"]).fetchall():
            # A folder that is there, with no database beside it, is one that the user chose.
            if old == new or (as_path(old).exists() and not as_path(old).with_name("mlflow.db").exists()):
                continue
            for table, column in _PLACES:
                rest = f"substr({column}, length(:old) + 1)"
                database.execute(
                    f"UPDATE {table} SET {column} = :new || {rest} "
                    f"WHERE CASE WHEN instr({column} || '/', :old || '/') = 1 THEN is_here({rest}) END",
                    {"old": old, "new": new},
                )


def as_path(file_uri: str) -> Path:
    return Path(url2pathname(file_uri.removeprefix("file://")))


def _uri(file: Path) -> str:
    if re.search(r"\?|%[0-9A-Fa-f]{2}", str(file)):  # SQLAlchemy would take it for another place
        raise UserError(f"A database cannot lie in {home()}. Set SHIWAKE_HOME to a path without ? or %.")
    return f"sqlite:///{file.as_posix()}"
