"""What the reader of a format gives: batches of the wanted cells, with their lines."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from shiwake.lib.tables.limits import BATCH_CHARS, BATCH_ROWS

Record = tuple[int, bool, Sequence[str | None]]
"""The line, whether the record is damaged, and a cell for each wanted column."""


class Cells(NamedTuple):
    columns: list[pa.Array]
    """Strings, one array for each wanted column. A list or an object is its JSON."""
    line: pa.Array
    invalid: pa.Array


def batched(records: Iterable[Record]) -> Iterator[Cells]:
    batch: list[Record] = []
    n_chars = 0
    for record in records:
        batch.append(record)
        for cell in record[2]:
            if cell:
                n_chars += len(cell)
        if len(batch) == BATCH_ROWS or n_chars >= BATCH_CHARS:
            yield _to_cells(batch)
            batch, n_chars = [], 0
    if batch:
        yield _to_cells(batch)


def _to_cells(batch: list[Record]) -> Cells:
    lines, invalid, rows = zip(*batch, strict=True)
    columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return Cells(columns, pa.array(lines, pa.int64()), pa.array(invalid, pa.bool_()))


def number_text(number: float | None) -> str | None:
    """A whole number has no point, and NaN is no value."""
    if number is None or math.isnan(number):
        return None
    return str(int(number)) if number.is_integer() else repr(number)
