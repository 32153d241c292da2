"""Writing, reading and ingesting small tables, for the tests of data."""

import csv
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import load_manifest
from shiwake.tasks.deliveries import open_delivery
from shiwake.tasks.ingestion import commit_version, store_parts
from shiwake.tasks.sources import read_batches


def write_rows(path, rows, header=("text", "label"), encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(source, *columns, **options):
    """A tuple of those columns for each row."""
    batches = read_batches(str(source), ReadOptions(**options), labelled="label" in columns)
    return [tuple(row[name] for name in columns) for batch in batches for row in batch.to_pylist()]


def column(source, name="text", **options):
    return [value for (value,) in read(source, name, **options)]


def ingest(source, name="d", *, since=None, until=None, data_dir=None, replace=False, **options):
    from shiwake.flows.ingest import ingest as flow

    return flow.fn(str(source), name, ReadOptions(**options), since, until, data_dir, replace)


def ingest_at_once(sources):
    """A process for each source. All of them have read the data set before any commits to it."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(sources), context) as pool:
        barrier = manager.Barrier(len(sources), timeout=120)
        list(pool.map(_ingest_in_step, map(str, sources), [barrier] * len(sources)))


def _ingest_in_step(source, barrier):
    latest = load_manifest("d")
    delivery = open_delivery(source, ReadOptions(), latest)
    parts = store_parts("d", delivery, latest)
    barrier.wait()
    commit_version("d", delivery, parts, replace=False)
