"""Parquet."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shiwake.lib.errors import UserError
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.json_records import to_cell
from shiwake.lib.tables.limits import BATCH_CHARS, BATCH_ROWS
from shiwake.lib.tables.records import Cells, number_text

STEP_ROWS = 256


def open_parquet(stream: IO[bytes]) -> pq.ParquetFile:
    # Without these, each row group's columns are read whole, however large the writer made them.
    return pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)


def parquet_batches(file: pq.ParquetFile, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Bounded in rows and in bytes. The metadata cannot tell the bytes, as repeats are stored once."""
    steps: list[pa.RecordBatch] = []
    n_rows = n_bytes = 0
    for step in file.iter_batches(STEP_ROWS, columns=columns, use_threads=False):
        steps.append(step)
        n_rows, n_bytes = n_rows + len(step), n_bytes + step.get_total_buffer_size()
        if n_rows >= BATCH_ROWS or n_bytes >= BATCH_CHARS:
            yield pa.Table.from_batches(steps).combine_chunks()
            steps, n_rows, n_bytes = [], 0, 0
    if n_rows:
        yield pa.Table.from_batches(steps).combine_chunks()


def read_parquet(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    file = open_parquet(stream)
    header = file.schema_arrow.names
    names = [header[i] for i in request.locate(header)]
    if pa.types.is_nested(kind := file.schema_arrow.field(names[0]).type):
        raise UserError(
            f"{request.file}: column {names[0]!r} holds {kind}, not texts. Name another with --text."
        )
    line = 1
    for batch in parquet_batches(file, list(dict.fromkeys(names))):
        columns = [_to_strings(batch[name].combine_chunks()) for name in names]
        lines = np.arange(line, line + len(batch))
        yield Cells(columns, pa.array(lines), pa.repeat(False, len(batch)))
        line += len(batch)


def _to_strings(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.array(map(to_cell, column.to_pylist()), pa.string())
    if pa.types.is_floating(column.type):
        # pandas turns whole numbers into floats as soon as one of them is missing.
        numbers = column.cast(pa.string()).cast(pa.float64())  # through text, a float32 0.1 stays 0.1
        return pa.array(map(number_text, numbers.to_pylist()), pa.string())
    return pc.cast(column, pa.string())
