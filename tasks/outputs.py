"""Results, staged locally and published only when complete."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from shiwake.lib.errors import UserError
from shiwake.lib.tables.writing import WRITERS, Write, check_sheet_rows, write_parquet
from shiwake.tasks.storage import File, absolute, is_s3, read_bytes, staging, store

PART_ROWS = 1_000_000
PART = re.compile(r"part-\d{5,}-shiwake-[0-9a-f]{12}\.parquet")
MANIFEST = "_shiwake.json"


@dataclass(frozen=True)
class Output:
    schema: pa.Schema
    manifest: dict[str, Any]  # what is put in it is published too
    _write: Write

    def write(self, table: pa.Table) -> None:
        if len(table):
            self._write(table.select(self.schema.names).cast(self.schema))


def check_output(path: str) -> str | None:
    """Refuses a place that cannot be written. Gives the file's ending, or None for a folder of parts."""
    if "://" in path and not is_s3(path):
        raise UserError(f"Cannot write to {path}. Give --out a local path or an s3:// URI.")
    uri, ending = absolute(path), PurePath(path).suffix.lower()
    exists = not is_s3(uri) and Path(uri).is_dir()
    is_folder = path.endswith(("/", "\\")) or not ending or (exists and ending not in WRITERS)
    if not is_folder and (ending not in WRITERS or exists):
        raise UserError(
            f"Cannot write {path}{', which is a folder' if exists else ''}. Give --out a file that "
            f"ends in {', '.join(WRITERS)}, or end it in / for a folder of Parquet parts."
        )
    try:
        with staging(uri if is_folder else uri.rpartition("/")[0] or "/"):
            return None if is_folder else ending
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error}. Give --out another place.") from None


def check_size(path: str, n_rows: int) -> None:
    if path.lower().endswith(".xlsx"):
        check_sheet_rows(n_rows)


@contextmanager
def open_output(path: str, schema: pa.Schema) -> Iterator[Output]:
    """path names a file by its ending, or else a folder of Parquet parts."""
    uri, ending = absolute(path), check_output(path)
    about: dict[str, Any] = {}
    with _write_file(uri, ending, schema, about) if ending else _write_folder(uri, schema, about) as write:
        yield Output(schema, about, write)


@contextmanager
def _write_file(uri: str, ending: str, schema: pa.Schema, about: dict[str, Any]) -> Iterator[Write]:
    parent, _, name = uri.rpartition("/")
    with staging(parent or "/") as folder:
        with WRITERS[ending](folder / "output", schema) as write:
            yield write
        manifest = _stage_manifest(folder, about)
        store(uri).put(folder / "output", uri)
        if about:
            store(uri).put(manifest, f"{parent}/_{name}.manifest.json")


def _stage_manifest(folder: Path, content: dict[str, Any]) -> Path:
    (folder / MANIFEST).write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
    return folder / MANIFEST


@contextmanager
def _write_folder(uri: str, schema: pa.Schema, about: dict[str, Any]) -> Iterator[Write]:
    run = uuid.uuid4().hex[:12]
    parts: list[Path] = []
    n_rows = 0
    with staging(uri) as folder, ExitStack() as current:

        def start_part() -> Write:
            current.close()
            parts.append(folder / f"part-{len(parts):05}-shiwake-{run}.parquet")
            return current.enter_context(write_parquet(parts[-1], schema))

        write_part = start_part()

        def write(table: pa.Table) -> None:
            nonlocal write_part, n_rows
            if n_rows >= PART_ROWS * len(parts):
                write_part = start_part()
            write_part(table)
            n_rows += len(table)

        yield write
        current.close()
        _publish_parts(uri, parts, about | {"n_rows": n_rows})


def _publish_parts(uri: str, parts: list[Path], about: dict[str, Any]) -> None:
    """A folder cannot be swapped at once on S3, so its manifest says which parts are the output."""
    place, names = store(uri), [part.name for part in parts]
    manifest = _stage_manifest(parts[0].parent, about | {"parts": names})
    try:
        for part in parts:
            place.put(part, f"{uri}/{part.name}")
    except BaseException:
        with suppress(UserError, OSError):
            for name in names:
                place.delete(f"{uri}/{name}")
        raise
    place.put(manifest, f"{uri}/{MANIFEST}")
    for file in place.walk(uri):
        name = file.uri.removeprefix(f"{uri}/")
        if PART.fullmatch(name) and name not in names:
            place.delete(file.uri)


def published(files: list[File]) -> list[File]:
    """files without the parts that an interrupted job left in an output folder."""
    folders = {
        folder for folder, _, name in (file.uri.rpartition("/") for file in files) if PART.fullmatch(name)
    }
    listed: set[str] = set()
    for folder in folders:
        if store(folder).stat(f"{folder}/{MANIFEST}") is None:
            raise UserError(f"{folder} holds the parts of a job that did not finish. Run that job again.")
        listed |= {f"{folder}/{name}" for name in json.loads(read_bytes(f"{folder}/{MANIFEST}"))["parts"]}
    return [file for file in files if file.uri in listed or not PART.fullmatch(file.uri.rpartition("/")[2])]
