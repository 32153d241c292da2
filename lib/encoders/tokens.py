"""What every encoder takes and gives, whichever runtime does the arithmetic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.progress import Advance, tell

MAX_CHARACTERS_A_TOKEN = 16  # bounds the work spent on a huge text, most of which will not be read
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 4096, 1_000_000

Vectors = NDArray[np.float32]


class Tokens(NamedTuple):
    """One text as ids, in one or more windows (or sentences), none of them empty."""

    windows: list[list[int]]
    truncated: bool

    @property
    def length(self) -> int:
        return sum(map(len, self.windows))


class Embedded(NamedTuple):
    vectors: Vectors  # (n, dim), of any length
    truncated: NDArray[np.bool_]  # (n,)


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Embedded:
        """One row for each of one or more texts, which depends on that text alone."""


class Remembering(NamedTuple):
    """An embedder that need not encode the texts whose vectors it has. It marks no text as truncated."""

    embedder: Embedder
    vectors: dict[str, Vectors]

    def embed(self, texts: Sequence[str]) -> Embedded:
        new = [text for text in texts if text not in self.vectors]
        fresh = iter(self.embedder.embed(new).vectors if new else ())
        vectors = [self.vectors[text] if text in self.vectors else next(fresh) for text in texts]
        return Embedded(np.array(vectors), np.zeros(len(texts), bool))


def cut[T](items: list[T], room: int) -> list[list[T]]:
    """One or more windows of equal size, so that no short tail is read without its context."""
    if len(items) <= room:
        return [items]
    n, n_windows = len(items), -(-len(items) // room)
    return [items[n * i // n_windows : n * (i + 1) // n_windows] for i in range(n_windows)]


def chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of texts small enough to embed at once."""
    start = n_characters = 0
    for end, text in enumerate(texts, 1):
        n_characters += len(text)
        if end - start == _CHUNK_TEXTS or n_characters >= _CHUNK_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, n_characters = end, 0


def embed_all(embedder: Embedder, texts: Sequence[str], stage: str) -> Vectors:
    parts: list[Vectors] = []
    for chunk in chunks(texts):
        tell(Advance(stage, sum(map(len, parts)), len(texts)))
        parts.append(embedder.embed(chunk).vectors)
    tell(Advance(stage, len(texts), len(texts)))
    return np.concatenate(parts)


def by_length(lengths: Sequence[int], budget: int, *, slack: float) -> Iterator[list[int]]:
    """Batches of positions, longest first, of about budget tokens, padded by at most the share slack."""
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch:
            longest = lengths[batch[0]]
            if longest * len(batch) >= budget or lengths[position] < longest * (1 - slack):
                yield batch
                batch = []
        batch.append(position)
    if batch:
        yield batch
