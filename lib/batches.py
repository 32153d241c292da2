"""An epoch's batches: random, yet of texts of similar length, so that little of the work is padding."""

import numpy as np

from shiwake.lib.rows import Ints


def draw_batches(
    lengths: Ints, rng: np.random.Generator, *, size: int, max_tokens: int, paired_by: Ints | None = None
) -> list[Ints]:
    """Every position once. With paired_by, rows arrive two by two with equal values, as far as they can."""
    noisy = lengths * rng.uniform(0.85, 1.15, len(lengths)) + rng.uniform(0, 2, len(lengths))
    if paired_by is None:
        units = np.argsort(noisy)[:, None].tolist()
    else:
        order = np.lexsort((noisy, paired_by))
        runs = np.split(order, np.flatnonzero(np.diff(paired_by[order])) + 1)
        pairs = [run[i : i + 2].tolist() for run in runs for i in range(0, len(run), 2)]
        units = sorted(pairs, key=lambda pair: noisy[pair[-1]])
    # Sized so that the last batch is no stub.
    size = -(-len(lengths) // -(-len(lengths) // size))
    batches: list[list[int]] = [[]]
    longest = 0
    for unit in units:
        if len(batches[-1]) >= size or (len(batches[-1]) >= 4 and len(batches[-1]) * longest >= max_tokens):
            batches.append([])
            longest = 0
        batches[-1] += unit
        longest = max(longest, *lengths[unit])
    return [np.array(batches[i]) for i in rng.permutation(len(batches))]
