"""The one reader behind every command: a file, folder, glob, s3:// URI or data set, into rows."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell, unheard
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.labels import check_classes, each_label, is_multi, with_label_lists
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tables.parquet import open_parquet
from shiwake.lib.tables.reading import READERS, format_of, read_file, row_schema
from shiwake.tasks.dataset_rows import read_version, splits_meant
from shiwake.tasks.datasets import REFERENCE, identify, load_manifest, split_of
from shiwake.tasks.names import NAME
from shiwake.tasks.outputs import published
from shiwake.tasks.step import discreet
from shiwake.tasks.storage import File, is_s3, printable, store

# Hidden files, manifests, and the lock file that Excel keeps beside an open workbook.
HIDDEN = re.compile(r"(^|/)(\.|_|~\$)")
SAMPLE_BYTES = 1 << 20


class NoFiles(UserError):
    pass


def find_files(source: str) -> list[File]:
    """In the order of their names."""
    if "://" in source and not is_s3(source):
        raise UserError(f"Cannot read {source}. Download it first, or give an s3:// URI.")
    place = store(source)
    path = source if is_s3(source) else Path(source).expanduser().as_posix()
    if re.fullmatch(NAME, source) and Path(source).exists() and (hidden := load_manifest(source)):
        tell(Notice(f"Reading the path {source}, not the data set. {source}/{hidden.version} names that."))
    if file := place.stat(path):
        return [file]
    if files := place.walk(path) if source else []:
        root = "" if path == "." else path.rstrip("/") + "/"
    else:
        files, root = place.match(path), re.split(r"[*?\[]", path)[0]
    visible = [
        file for file in files if not HIDDEN.search(file.uri.removeprefix(root[: root.rfind("/") + 1]))
    ]
    tables = published([file for file in visible if format_of(file.uri) in READERS])
    if not tables:
        if files or Path(path).is_dir():
            raise NoFiles(f"{source} holds no table. Give files that end in {', '.join(READERS)}.")
        if REFERENCE.fullmatch(source) and format_of(source) not in READERS:
            raise NoFiles(
                f"There is no file, folder or data set {source!r}. Check the name, or make the data set "
                "with `shiwake ingest SOURCE --name NAME`."
            )
        raise NoFiles(f"There is no file or folder {source}. Check the path.")
    if others := [file.uri for file in visible if format_of(file.uri) not in READERS]:
        tell(Notice(f"Passing over {len(others):,} files that are not tables, such as {others[0]}."))
    return tables


def read_one(file: File, options: ReadOptions, *, labelled: bool) -> Iterator[pa.Table]:
    with store(file.uri).open(file.uri) as stream, discreet():
        yield from read_file(stream, Request(printable(file.uri), options, labelled))


def read_batches(
    source: str, options: ReadOptions, *, labelled: bool, for_fitting: bool = False
) -> Iterator[pa.Table]:
    """Batches of row_schema in input order. A source with no rows gives none.

    A batch's labels are lists if any of its cells holds a list; read_labelled makes them alike.
    """
    if manifest := identify(source):
        splits = splits_meant(source, manifest, for_fitting=for_fitting)
        with discreet():
            yield from read_version(manifest, splits, options, labelled=labelled)
        return
    for file in find_files(source):
        yield from read_one(file, options, labelled=labelled)


def read_labelled(source: str, options: ReadOptions, *, for_fitting: bool = False) -> pa.Table:
    batches: list[pa.Table] = []
    classes: set[str] = set()
    for batch in read_batches(source, options, labelled=True, for_fitting=for_fitting):
        classes.update(each_label(batch["label"]).unique().to_pylist())
        check_classes(len(classes), source)
        batches.append(batch)
    if any(is_multi(batch["label"]) for batch in batches):
        batches = [with_label_lists(batch) for batch in batches]
    return pa.concat_tables(batches) if batches else row_schema(options.keep, pa.string()).empty_table()


def count_rows(source: str, options: ReadOptions) -> int | None:
    """Exact for Parquet and data sets. Otherwise an estimate or None."""
    if manifest := identify(source):
        split = split_of(source, manifest)
        return manifest.splits[split] if split else manifest.n_rows
    with unheard():  # reading will give the same notices
        files = find_files(source)
    if all(file.uri.lower().endswith(".parquet") for file in files):
        try:
            return sum(map(_parquet_rows, files))
        except pa.ArrowInvalid:
            return None
    if not all(file.uri.lower().endswith((".csv", ".tsv", ".txt", ".jsonl", ".ndjson")) for file in files):
        return None
    largest = max(files, key=lambda file: file.n_bytes)
    with store(largest.uri).open(largest.uri) as stream:
        sample = stream.read(SAMPLE_BYTES)
    n_lines = sample.count(b"\n") * sum(file.n_bytes for file in files) // max(len(sample), 1)
    return max(0, n_lines - sum(format_of(file.uri) in (".csv", ".tsv") for file in files))


def _parquet_rows(file: File) -> int:
    with store(file.uri).open(file.uri) as stream:
        return int(open_parquet(stream).metadata.num_rows)
