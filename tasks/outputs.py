"""Results, staged locally and published only when complete."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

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
    _write: Write

    def write(self, table: pa.Table) -> None:
        if len(table):
            self._write(table.select(self.schema.names).cast(self.schema))


@contextmanager
def open_output(path: str, schema: pa.Schema, *, n_rows: int | None = None) -> Iterator[Output]:
    """path names a file by its ending, or else a folder of Parquet parts. n_rows is for refusing early."""
    if "://" in path and not is_s3(path):
        raise UserError(f"Cannot write to {path}. Give --out a local path or an s3:// URI.")
    uri, ending = absolute(path), PurePath(path).suffix.lower()
    is_folder = not is_s3(uri) and Path(uri).is_dir()
    if path.endswith(("/", "\\")) or not ending or (is_folder and ending not in WRITERS):
        writing = _write_folder(uri, schema)
    elif ending not in WRITERS or is_folder:
        raise UserError(
            f"Cannot write {path}{', which is a folder' if is_folder else ''}. Give --out a file that "
            f"ends in {', '.join(WRITERS)}, or end it in / for a folder of Parquet parts."
        )
    else:
        if ending == ".xlsx" and n_rows is not None:
            check_sheet_rows(n_rows)
        writing = _write_file(uri, ending, schema)
    with ExitStack() as stack:
        try:
            write = stack.enter_context(writing)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error}. Give --out another place.") from None
        yield Output(schema, write)


@contextmanager
def _write_file(uri: str, ending: str, schema: pa.Schema) -> Iterator[Write]:
    with staging(uri.rpartition("/")[0] or "/") as folder:
        with WRITERS[ending](folder / "output", schema) as write:
            yield write
        store(uri).put(folder / "output", uri)


@contextmanager
def _write_folder(uri: str, schema: pa.Schema) -> Iterator[Write]:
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
        _publish_parts(uri, parts, n_rows)


def _publish_parts(uri: str, parts: list[Path], n_rows: int) -> None:
    """A folder cannot be swapped at once on S3, so its manifest says which parts are the output."""
    place, names = store(uri), [part.name for part in parts]
    manifest = parts[0].with_name(MANIFEST)
    manifest.write_text(json.dumps({"n_rows": n_rows, "parts": names}, indent=1))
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
