"""Stored data sets: immutable versions, each a manifest that lists Parquet parts.

NAME/versions/000001.json, NAME/parts/SHA256.parquet and NAME/roles/000001.parquet are each written once.
"""

import hashlib
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from shiwake.lib.errors import UserError
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tables.parquet import open_parquet, parquet_batches
from shiwake.tasks.home import home
from shiwake.tasks.names import NAME, check_name
from shiwake.tasks.storage import absolute, read_bytes, store

FORMAT_VERSION = 1
REFERENCE = re.compile(rf"(?P<name>{NAME})(/(?P<version>[0-9]{{1,9}}))?(:(?P<split>[\w-]+))?")
ROLES = pa.schema([("text", pa.string()), ("role", pa.string())])


class Part(BaseModel, frozen=True):
    """The rows that came from one file and that nothing has replaced since."""

    sha256: str
    source: str
    """What was ingested: the file, folder or prefix within which ids are compared."""
    file: str
    columns: list[str]
    multi_label: bool
    n_rows: int
    n_ids: int
    n_invalid: int
    n_labelled: int
    classes: dict[str, int]
    splits: dict[str, int]


class Seen(BaseModel, frozen=True):
    """A file as it was when it was last ingested."""

    source: str
    stamp: str
    sha256: str
    """Of its rows as read, so that saving it again unchanged, even in another encoding, is no change."""


class Followed(BaseModel, frozen=True):
    """A file, folder, prefix or arXiv query that the data set follows, and how it was read."""

    uri: str
    options: ReadOptions
    since: datetime


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    version: int
    created: datetime
    parts: list[Part]
    seen: dict[str, Seen]
    hashes: list[str] = []
    """Of every file ingested so far, so that a copy under another name adds nothing."""
    cursors: dict[str, tuple[date, date]] = {}
    """For each incremental source, the first and last day of the range that has been fetched."""
    credits: dict[str, str] = {}

    @property
    def sha256(self) -> str:
        return hashlib.sha256(" ".join(part.sha256 for part in self.parts).encode()).hexdigest()

    @property
    def uri(self) -> str:
        return manifest_uri(self.name, self.version)

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def classes(self) -> Counter[str]:
        return _total([part.classes for part in self.parts])

    @property
    def splits(self) -> Counter[str]:
        return _total([part.splits for part in self.parts])


def _total(counts: Sequence[dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    return total


def folder_of(name: str) -> str:
    check_name(name, "data set")
    return f"{absolute(os.environ.get('SHIWAKE_DATASETS') or str(home('datasets')))}/{name}"


def manifest_uri(name: str, version: int) -> str:
    return f"{folder_of(name)}/versions/{version:06}.json"


def part_uri(name: str, part: Part) -> str:
    return f"{folder_of(name)}/parts/{part.sha256}.parquet"


def _numbered(folder: str) -> list[int]:
    names = (file.uri.removeprefix(f"{folder}/").partition(".")[0] for file in store(folder).walk(folder))
    return sorted(int(name) for name in names if name.isdecimal())


def load_manifest(name: str, version: int | None = None) -> Manifest | None:
    """The latest version unless one is named. None if there is no such data set."""
    if not (versions := _numbered(f"{folder_of(name)}/versions")):
        return None
    if version is not None and version not in versions:
        raise UserError(f"Data set {name} has no version {version}. Name one from 1 to {versions[-1]}.")
    uri = manifest_uri(name, version or versions[-1])
    content = read_bytes(uri)
    try:
        stored = json.loads(content)
        if stored["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(stored | {"name": name})
    except ValueError, KeyError, TypeError:
        raise UserError(f"{uri} is damaged. Restore it, or ingest the data under another name.") from None
    raise UserError(
        f"Data set {name} has format {stored['format_version']}, and this shiwake reads up to "
        f"{FORMAT_VERSION}. Upgrade shiwake."
    )


def identify(source: str) -> Manifest | None:
    """The version that NAME, NAME/3 or NAME:SPLIT means. A local path of the same name comes first."""
    found = REFERENCE.fullmatch(source)
    if found is None or Path(source).exists():
        return None
    return load_manifest(found["name"], int(found["version"]) if found["version"] else None)


def pin(source: str, manifest: Manifest) -> str:
    """source with its version's number, which no later ingestion changes."""
    return f"{manifest.name}/{manifest.version}{''.join(source.partition(':')[1:])}"


def split_of(source: str, manifest: Manifest) -> str | None:
    split = source.partition(":")[2] or None
    if split and split not in manifest.splits:
        remedy = f"Name one of {', '.join(manifest.splits)}." if manifest.splits else f"Leave out :{split}."
        raise UserError(f"Data set {manifest.name} has no split {split!r}. {remedy}")
    return split


def read_part(uri: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    with store(uri).open(uri) as stream:
        yield from parquet_batches(open_parquet(stream), columns)


def sources_of(name: str) -> list[Followed]:
    """The oldest first."""
    folder, sources = f"{folder_of(name)}/sources", []
    for file in store(folder).walk(folder):
        if file.uri.endswith(".json"):
            try:
                sources.append(Followed.model_validate_json(read_bytes(file.uri)))
            except ValidationError:
                raise UserError(f"{file.uri} is damaged. Delete it, and ingest its source again.") from None
    return sorted(sources, key=lambda source: source.since)


def stored_roles(name: str) -> pa.Table:
    """text and role, for every text that has been given one."""
    folder = f"{folder_of(name)}/roles"
    batches = [batch for n in _numbered(folder) for batch in read_part(f"{folder}/{n:06}.parquet")]
    return _first_of_each(pa.concat_tables([ROLES.empty_table(), *batches]))


def store_roles(name: str, table: pa.Table) -> None:
    """A text keeps its first role. After a race with another writer, stored_roles tells which that is."""
    folder = f"{folder_of(name)}/roles"
    roles = table.select(ROLES.names).cast(ROLES)
    known = stored_roles(name)["text"].combine_chunks()
    if not len(new := roles.filter(pc.invert(pc.is_in(roles["text"], known)))):
        return
    content = io.BytesIO()
    pq.write_table(new, content, compression="zstd")
    number = max(_numbered(folder), default=0) + 1
    while not store(folder).create(f"{folder}/{number:06}.parquet", content.getvalue()):
        number += 1


def _first_of_each(roles: pa.Table) -> pa.Table:
    return roles.take(pc.index_in(roles["text"].unique(), roles["text"].combine_chunks()))
