"""Which rows a later file replaces: an anti-join that spills to disk, so that memory stays flat.

A row is replaced by a later row of the same source with the same id or, when either has no id, by a later
row of the same file with the same text. Each new row makes claims, and a row is replaced if one of the
keys that it answers to is claimed from a later part.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

BUCKET_ROWS = 250_000
ENTRY = np.dtype([("key", "S16"), ("part", "i4"), ("row", "i8")])


class PartInfo(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_ids(self) -> int: ...


def find_replaced(
    parts: Sequence[PartInfo], n_old: int, read: Callable[[int], Iterable[pa.Table]]
) -> dict[int, NDArray[np.bool_]]:
    """A mask for each part that loses rows. parts are oldest first; read(i) gives id, text and invalid."""
    n_by_source = Counter(part.source for part in parts if part.n_ids)
    n_by_file = Counter(part.file for part in parts)
    sources = {part.source for part in parts[n_old:] if part.n_ids and n_by_source[part.source] > 1}
    files = {part.file for part in parts[n_old:] if n_by_file[part.file] > 1}
    involved = [i for i, part in enumerate(parts) if part.source in sources or part.file in files]
    n_buckets = 1 + sum(parts[i].n_rows for i in involved) // BUCKET_ROWS
    replaced = {i: np.zeros(parts[i].n_rows, bool) for i in involved}

    with TemporaryDirectory(prefix="shiwake-") as folder:
        for i in involved:
            part, start = parts[i], 0
            for batch in read(i):
                claims, answers = _keys(
                    batch,
                    start,
                    part.source if part.source in sources else None,
                    part.file if part.file in files else None,
                )
                _spill(claims if i >= n_old else [], i, Path(folder, "claims"), n_buckets)
                _spill(answers if i < involved[-1] else [], i, Path(folder, "answers"), n_buckets)
                start += len(batch)
        for path in Path(folder).glob("claims.*"):
            if (other := path.with_stem("answers")).exists():
                lost = _claimed_later(np.fromfile(other, ENTRY), np.fromfile(path, ENTRY))
                for i in np.unique(lost["part"]).tolist():
                    replaced[i][lost["row"][lost["part"] == i]] = True
    return {i: mask for i, mask in replaced.items() if mask.any()}


Keys = list[tuple[str, int]]


def _keys(batch: pa.Table, start: int, source: str | None, file: str | None) -> tuple[Keys, Keys]:
    claims: Keys = []
    answers: Keys = []
    texts = batch["text"].to_pylist() if file else [None] * len(batch)
    cells = zip(batch["id"].to_pylist(), texts, batch["invalid"].to_pylist(), strict=True)
    for row, (id_, text, invalid) in enumerate(cells, start):
        id_ = id_ and id_.strip()
        has_id = bool(id_) and not invalid  # a damaged row must not replace a whole one
        if has_id and source:
            claims.append((f"id\0{source}\0{id_}", row))
            answers.append(claims[-1])
        if file:
            by_any, by_no_id = f"text\0{file}\0{text or ''}", f"bare\0{file}\0{text or ''}"
            claims += [(by_any, row)] if has_id else [(by_any, row), (by_no_id, row)]
            answers.append((by_no_id if has_id else by_any, row))
    return claims, answers


def _spill(keys: Keys, part: int, stem: Path, n_buckets: int) -> None:
    digests = b"".join(blake2b(key.encode(), digest_size=16).digest() for key, _ in keys)
    entries = np.empty(len(keys), ENTRY)
    entries["key"], entries["part"] = np.frombuffer(digests, "S16"), part
    entries["row"] = [row for _, row in keys]
    buckets = np.frombuffer(digests, np.uint32)[::4] % n_buckets
    order = np.argsort(buckets)
    numbers, starts = np.unique(buckets[order], return_index=True)
    for number, chunk in zip(numbers, np.split(entries[order], starts)[1:], strict=True):
        with stem.with_suffix(f".{number}").open("ab") as spilled:
            spilled.write(chunk.tobytes())


def _claimed_later(answers: NDArray[np.void], claims: NDArray[np.void]) -> NDArray[np.void]:
    # Claims were written oldest first, so a stable sort leaves each key's latest claim last.
    claims = claims[np.argsort(claims["key"], kind="stable")]
    latest = claims[np.searchsorted(claims["key"], answers["key"], side="right") - 1]
    lost: NDArray[np.void] = answers[(latest["key"] == answers["key"]) & (latest["part"] > answers["part"])]
    return lost
