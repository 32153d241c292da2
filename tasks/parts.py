"""A dump as numbered parts in a work folder, where each part's results are kept until all are published.

A part's results appear whole or not at all, under its number, so scoring one twice does no harm.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shiwake.lib.progress import Advance, tell
from shiwake.lib.sorter import Sorter
from shiwake.tasks.storage import read_bytes, store
from shiwake.tasks.work import writing

PART_ROWS, PART_BYTES = 4096, 1 << 20  # seconds of a core's work, which is all that a kill can cost it
_NUMBER = re.compile(r"(\d+)\.parquet")


@dataclass(frozen=True)
class Parts:
    folder: str
    starts: list[int]  # each part's first row, and then the number of rows

    @property
    def n_rows(self) -> int:
        return self.starts[-1]

    def size(self, number: int) -> int:
        return self.starts[number + 1] - self.starts[number]

    def unfinished(self) -> list[int]:
        folder = f"{self.folder}/results"
        names = (
            _NUMBER.fullmatch(file.uri.removeprefix(f"{folder}/")) for file in store(folder).walk(folder)
        )
        return sorted(set(range(len(self.starts) - 1)) - {int(name[1]) for name in names if name})

    def score(self, number: int, sorter: Sorter) -> None:
        results = sorter.sort(_load(f"{self.folder}/input", number), self.starts[number])
        decided_by = {"path": sorter.model.path, "threshold": repr(sorter.threshold.novelty)}
        _save(f"{self.folder}/results", number, results.replace_schema_metadata(decided_by))

    def results(self) -> Iterator[pa.Table]:
        """In input order, and counted against the input."""
        for number, (start, end) in enumerate(pairwise(self.starts)):
            results = _load(f"{self.folder}/results", number)
            if results["row"].to_pylist() != list(range(start, end)):
                raise RuntimeError(f"Part {number} in {self.folder} does not hold rows {start} to {end - 1}.")
            yield results


def split(batches: Iterable[pa.Table], folder: str, n_expected: int | None) -> Parts:
    """The batches are not read if an earlier attempt has split them all."""
    listing = f"{folder}/starts.json"
    if store(listing).stat(listing) is None:
        starts = [0]
        for part in _evened(batches):
            _save(f"{folder}/input", len(starts) - 1, part)
            starts.append(starts[-1] + len(part))
            tell(Advance("Reading", starts[-1], n_expected and max(n_expected, starts[-1])))
        store(listing).create(listing, json.dumps(starts).encode())
        tell(Advance("Reading", starts[-1], starts[-1]))
    return Parts(folder, json.loads(read_bytes(listing)))


def _evened(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Parts of about equal work, whether the rows come from one file or from thousands."""
    rest = None
    for batch in batches:
        batch = batch.drop_columns(["source", "line"])
        rest = batch if rest is None else pa.concat_tables([rest, batch]).combine_chunks()
        while True:
            cells = (column for column in rest[:PART_ROWS].columns if pa.types.is_string(column.type))
            lengths = np.sum([pc.binary_length(column).fill_null(0) for column in cells], axis=0)
            n = min(PART_ROWS, int(lengths.cumsum().searchsorted(PART_BYTES)) + 1)
            if n > len(rest):
                break
            yield rest[:n]
            rest = rest[n:]
    if rest is not None and len(rest):
        yield rest


def _save(folder: str, number: int, table: pa.Table) -> None:
    with writing(folder) as staged, (staged / f"{number}.parquet").open("wb") as file:
        pq.write_table(table, file, compression="zstd")


def _load(folder: str, number: int) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(read_bytes(f"{folder}/{number}.parquet"))).read(use_threads=False)
