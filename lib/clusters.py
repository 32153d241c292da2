"""Clusters of vectors with no count given, and their places on a map."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.rows import Ints

NOISE = -1
FEWEST_TEXTS = 5
MAX_LINKED = 10_000  # the tree takes time and memory in the square of this
_CHUNK = 8192
_POWER = 1.5  # of the distance in a branch's mass; at 1, a large class falls into its phrasings


def find_clusters(vectors: Vectors, n_copies: Ints, widest: float) -> Ints:
    """Each vector's cluster, from 0 up, or NOISE. vectors: unit length, in random order, none repeated.

    The clusters are found among the first vectors. Every vector then joins the one whose members are
    nearest on average, if they are near enough. One that is left over but has many copies is a cluster.
    """
    linked = vectors[:MAX_LINKED]
    fewest = max(FEWEST_TEXTS, round(math.sqrt(len(linked)) / 8))
    found = _lasting_branches(linked, fewest, widest) if len(linked) >= fewest else np.zeros(0, np.int64)
    clusters = np.full(len(vectors), NOISE)
    if means := [linked[found == branch].mean(0) for branch in np.unique(found[found != NOISE])]:
        for start in range(0, len(vectors), _CHUNK):
            distances = 1 - vectors[start : start + _CHUNK] @ np.transpose(means)
            clusters[start : start + _CHUNK] = np.where(distances.min(1) < widest, distances.argmin(1), NOISE)
        clusters[np.bincount(clusters + 1)[clusters + 1] < FEWEST_TEXTS] = NOISE
    repeated = np.flatnonzero((clusters == NOISE) & (n_copies >= max(2 * fewest, n_copies.sum() / 1000)))
    clusters[repeated] = len(means) + np.arange(len(repeated))
    kept = clusters != NOISE
    clusters[kept] = np.unique(clusters[kept], return_inverse=True)[1]
    return clusters


def _lasting_branches(vectors: Vectors, fewest: int, widest: float) -> Ints:
    """HDBSCAN's choice of branches by excess of mass, made on a tree of average linkage.

    HDBSCAN's own tree has no scale, so it finds clusters in pure noise, and stray texts chain classes in it.
    """
    n = len(vectors)
    tree = linkage((1 - squareform(vectors @ vectors.T, checks=False)).clip(0), "average")
    children, sizes = tree[:, :2].astype(int), np.r_[np.ones(n), tree[:, 3]]
    born, ends = np.r_[np.zeros(n), tree[:, 2]], np.full(2 * n - 1, widest)
    ends[children] = tree[:, 2:3].clip(max=widest)
    # A branch's mass is its size summed over the distances for which it is one. A few texts end no branch.
    mass, mass_below = sizes * (ends**_POWER - born**_POWER).clip(0) * (sizes >= fewest), np.zeros(2 * n - 1)
    for node, pair in enumerate(children, n):
        if sizes[pair].min() >= fewest:
            mass_below[node] = np.maximum(mass[pair], mass_below[pair]).sum()
        else:
            mass[node] += mass[pair].sum()
            mass_below[node] = mass_below[pair].sum()
    least = fewest * widest**_POWER * (1 - 0.9**_POWER)  # a few texts that only just meet are chance
    branches = np.where(mass >= mass_below.clip(least), np.arange(2 * n - 1), NOISE)
    for node in range(2 * n - 2, n - 1, -1):
        if branches[node] != NOISE:
            branches[children[node - n]] = branches[node]
    return branches[:n]


def flatten(vectors: Vectors) -> NDArray[np.float64]:
    """(n, 2) by t-SNE, each axis from 0 to 1."""
    from sklearn.manifold import TSNE

    n = len(vectors)
    if n < 5:
        return np.linspace([0.2, 0.2], [0.8, 0.8], n)
    places = TSNE(perplexity=min(30, n / 3), max_iter=500, init="random", random_state=0).fit_transform(
        vectors
    )
    return np.asarray((places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9), np.float64)
