"""Which rows of a data set give way to a workbook's answers, and which answers to newer labels."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shiwake.lib.tables.forms import text_key
from shiwake.lib.tables.labels import as_lists

ROLE = "answer_role"  # a column that only the parts from such workbooks have
BY_TOPIC = "answer_by_topic"  # and one that only those from `discover` have
Pair = tuple[str, frozenset[str]]  # a text_key and its labels


class PartInfo(Protocol):
    @property
    def sha256(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def columns(self) -> list[str]: ...
    @property
    def n_rows(self) -> int: ...


def find_corrected(
    parts: Sequence[PartInfo],
    n_old: int,
    read: Callable[[str], Iterable[pa.Table]],
    previous: dict[str, str],
    history: Sequence[str],
) -> dict[int, NDArray[np.bool_]]:
    """A mask for each part that loses rows. parts are oldest first, and read takes a part's hash.

    previous has the hash of each file as it was last ingested, and history that of every file so far.
    An answer replaces all older labels of its text. It gives way to another answer, or to a label that the
    text has never had, but not to one that is merely brought again. Only answers are held in memory.
    """
    forms = {i for i, part in enumerate(parts) if ROLE in part.columns}
    if not forms or len(parts) == n_old:
        return {}
    answered = {text for i in forms for _, (text, _) in _pairs(read(parts[i].sha256))}

    by_topic = {
        (i, int(row))
        for i in forms
        if BY_TOPIC in parts[i].columns
        for row in np.flatnonzero(pa.concat_tables(read(parts[i].sha256))[BY_TOPIC])
    }

    @cache
    def given(*hashes: str) -> set[Pair]:
        return {pair for sha256 in hashes for _, pair in _pairs(read(sha256), answered)}

    lost = {i: np.zeros(part.n_rows, bool) for i, part in enumerate(parts)}
    standing: dict[str, list[tuple[int, int, Pair]]] = defaultdict(list)
    for i, part in enumerate(parts):
        if i < n_old and i not in forms and max(forms) < n_old:
            continue
        for row, pair in _pairs(read(part.sha256), answered):
            held = standing[pair[0]]
            rivals = [] if i < n_old else [x for x in held if x[0] != i and (i in forms or x[0] in forms)]
            if not rivals:
                is_stale = False
            elif (i, row) in by_topic and any(
                j in forms and (j, place) not in by_topic and parts[j].file != part.file
                for j, place, _ in rivals
            ):
                is_stale = True  # someone read this very text, which a topic's name does not outweigh
            elif i in forms:
                is_overruled = all(parts[j].file != part.file for j, _, _ in rivals)
                is_stale = is_overruled and part.file in previous and pair in given(previous[part.file])
            else:
                is_stale = pair == rivals[0][2] or pair in given(*history)
            if is_stale:
                lost[i][row] = True
                continue
            for j, place, _ in rivals:
                lost[j][place] = True
            if rivals:
                held[:] = [x for x in held if not lost[x[0]][x[1]]]
            held.append((i, row, pair))
    return {i: mask for i, mask in lost.items() if mask.any()}


def _pairs(batches: Iterable[pa.Table], among: Container[str] | None = None) -> Iterator[tuple[int, Pair]]:
    """The labelled rows, with their positions."""
    start = 0
    for batch in batches:
        if "label" not in batch.column_names:
            return
        cells = zip(batch["text"].to_pylist(), as_lists(batch["label"]).to_pylist(), strict=True)
        for row, (text, labels) in enumerate(cells, start):
            if labels is not None and (key := text_key(text)) and (among is None or key in among):
                yield row, (key, frozenset(labels))
        start += len(batch)
