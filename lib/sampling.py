"""A sample of a stream of rows, in bounded memory."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.thresholds import Floats

TEXT_BYTES = 200_000_000


class Lowest:
    """The rows with the lowest keys, lowest first. With random keys, every prefix is a uniform sample."""

    def __init__(
        self, schema: pa.Schema, n_rows: int, *, n_bytes: int | None = TEXT_BYTES, distinct: bool = False
    ) -> None:
        """It keeps fewer rows once their texts come to n_bytes; if distinct, one row for each text."""
        self._n_rows, self._n_bytes, self._distinct = n_rows, n_bytes, distinct
        self._tables, self._keys = [schema.empty_table()], [np.zeros(0)]
        self._limit, self._n_waiting_bytes, self.n_offered = np.inf, 0, 0

    def offer(self, rows: pa.Table, keys: Floats) -> None:
        self.n_offered += len(rows)
        if (is_low := keys < self._limit).any():
            self._tables.append(rows.filter(pa.array(is_low)))
            self._keys.append(keys[is_low])
            self._n_waiting_bytes += self._tables[-1].nbytes
            if self._n_waiting_bytes >= self._tables[0].nbytes:  # seldom enough to keep the work linear
                self.rows()

    def rows(self) -> pa.Table:
        keys = np.concatenate(self._keys)
        order, n = np.argsort(keys, kind="stable"), self._n_rows
        table, keys = pa.concat_tables(self._tables).take(order), keys[order]
        if self._distinct:
            firsts = pc.index_in(table["text"].unique(), table["text"].combine_chunks()).to_numpy()
            table, keys = table.take(firsts), keys[firsts]
        if self._n_bytes:
            n_bytes = pc.binary_length(table["text"]).to_numpy().cumsum(dtype=np.int64)
            n = min(n, int(n_bytes.searchsorted(self._n_bytes)) + 1)
        if len(keys) > n:
            self._limit = keys[n]
            table, keys = table.take(np.arange(n)), keys[:n]  # a slice would keep the rest in memory
        self._tables, self._keys, self._n_waiting_bytes = [table], [keys], 0
        return table


def sample_texts(batches: Iterable[pa.Table], n: int) -> list[str | None]:
    """A seeded sample of the rows that are not damaged."""
    sample, rng = Lowest(pa.schema({"text": pa.string()}), n, n_bytes=None), np.random.default_rng(0)
    for batch in batches:
        rows = batch.filter(pc.invert(batch["invalid"])) if "invalid" in batch.column_names else batch
        sample.offer(rows.select(["text"]), rng.random(len(rows)))
    return list(sample.rows()["text"].to_pylist())
