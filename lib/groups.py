"""Groups of duplicates and near duplicates, by MinHash over character trigrams."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SIMILARITY = 0.8  # Jaccard similarity from which two texts are near duplicates
_N_HASHES, _BAND = 64, 4
_CHUNK = 1024
_NOISE, _NUMBER = re.compile(r"[\W_]+"), re.compile(r"\d+")
_MIX = np.uint64(0x9E3779B97F4A7C15)


def number_distinct(values: Sequence[object]) -> NDArray[np.int64]:
    """Equal values get equal numbers, from 0 in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


def group_duplicates(texts: Sequence[str]) -> NDArray[np.int64]:
    """A group id for each text. Case, spacing, punctuation and numbers make no difference."""
    keys = [_key(text) for text in texts]
    distinct = list(dict.fromkeys(keys))
    n = len(distinct)
    if n == 0:
        return np.zeros(0, dtype=np.int64)
    signatures = np.concatenate([_signatures(distinct[i : i + _CHUNK]) for i in range(0, n, _CHUNK)])
    pairs = []
    for start in range(0, _N_HASHES, _BAND):
        bucket = np.zeros(n, dtype=np.uint64)
        for column in signatures[:, start : start + _BAND].T:
            bucket = bucket * _MIX + column
        # Each text is compared with its neighbour in the bucket only, which keeps the work linear.
        order = np.argsort(bucket, kind="stable")
        candidates = np.stack([order[:-1], order[1:]])[:, np.diff(bucket[order]) == 0]
        agreement = (signatures[candidates[0]] == signatures[candidates[1]]).mean(axis=1)
        pairs.append(candidates[:, agreement >= SIMILARITY])
    left, right = np.concatenate(pairs, axis=1)
    _, groups = connected_components(coo_array((np.ones(len(left)), (left, right)), (n, n)), directed=False)
    return np.asarray(groups, dtype=np.int64)[number_distinct(keys)]


def _key(text: str) -> str:
    """Never empty and never holding a line break, which _signatures relies on."""
    return _NUMBER.sub("0", _NOISE.sub("", text.casefold())) or repr(text)


def _signatures(keys: list[str]) -> NDArray[np.uint32]:
    """(len(keys), _N_HASHES); two rows agree in a column with chance equal to their Jaccard similarity."""
    padded = "".join(f"\n{key}\n\n" for key in keys)
    points = np.frombuffer(padded.encode("utf-32-le", "replace"), dtype=np.uint32).astype(np.uint64)
    trigrams = (points[:-2] << 42 | points[1:-1] << 21 | points[2:])[points[1:-1] != ord("\n")]
    hashes = ((trigrams * _MIX ^ trigrams >> 21) * _MIX >> 32).astype(np.uint32)
    starts = np.cumsum([0] + [len(key) for key in keys[:-1]])
    odd = np.random.RandomState(0).randint(0, 2**31, _N_HASHES).astype(np.uint32) * 2 + 1
    return np.stack([np.minimum.reduceat(hashes * factor, starts) for factor in odd], axis=1)
