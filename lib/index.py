"""Cosine search over the training texts' vectors, with FAISS: on the GPU when there is one."""

import math
import sys
import threading
from functools import cache, cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.rows import Ints

MOST_EXACT_ROWS = 30_000
LEAST_RECALL = 0.98
_N_CHECKS, _N_NEIGHBOURS, _FEWEST_PROBES = 1000, 5, 8
_GPU_LOCK = threading.Lock()  # GPU indexes are not thread-safe, even for search


def unit(vectors: Vectors) -> Vectors:
    """Scaled to length 1. A zero vector stays zero, and so is at distance 1 from everything."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), dtype=np.float32)


def has_gpu() -> bool:
    return bool(faiss.get_num_gpus())


class Lists(NamedTuple):
    """An inverted file. It is saved, so that every machine searches the lists that set the threshold."""

    centroids: Vectors
    list_ids: Ints  # of each vector
    n_probes: Ints  # one number: the lists searched for a query


class Index:
    def __init__(self, vectors: Vectors, lists: Lists | None = None, *, gpu: bool | None = None) -> None:
        """vectors: (n, dim), unit length. Without lists, search is exact."""
        self.lists, (self.size, dim) = lists, vectors.shape
        self.on_gpu = has_gpu() if gpu is None else gpu
        index: Any = faiss.IndexFlatIP(dim)
        index.add(vectors if lists is None else lists.centroids)
        if lists is not None:
            index = faiss.IndexIVFFlat(index, dim, len(lists.centroids), faiss.METRIC_INNER_PRODUCT)
            index.nprobe = lists.n_probes.item()
            add_preassigned(index, vectors, lists.list_ids)
        self._on_cpu = index
        self._index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, index) if self.on_gpu else index

    @cached_property
    def vectors(self) -> Vectors:
        """A copy, which scoring does not need."""
        return np.asarray(self._on_cpu.reconstruct_n(0, self.size))

    def search(self, queries: Vectors, k: int) -> tuple[Vectors, Ints]:
        """Cosine distances and positions, (n, min(k, size)), nearest first and equals in index order."""
        queries, k = unit(queries), min(k, self.size)
        if _would_crash():
            everything = queries @ self.vectors.T
            positions = np.argpartition(-everything, k - 1, axis=1)[:, :k]
            similarity = np.take_along_axis(everything, positions, 1)
        else:
            with _GPU_LOCK if self.on_gpu else threading.Lock():
                similarity, positions = self._index.search(queries, k)
        if self.lists and (short := (positions < 0).any(1)).any():  # their lists hold fewer than k
            every_list = faiss.SearchParametersIVF()
            every_list.nprobe = len(self.lists.centroids)
            similarity[short], positions[short] = self._on_cpu.search(queries[short], k, params=every_list)
        order = np.lexsort((positions, -similarity))
        return (1 - np.take_along_axis(similarity, order, 1)).clip(0), np.take_along_axis(positions, order, 1)


def make_lists(vectors: Vectors, seed: int = 0) -> Lists | None:
    """With the fewest probes that find what exact search finds. None where that would save little."""
    n, dim = vectors.shape
    if n <= MOST_EXACT_ROWS or _would_crash():
        return None
    n_lists = round(2 * math.sqrt(n))
    means = faiss.Kmeans(dim, n_lists, niter=8, spherical=True, seed=seed % 2**31, max_points_per_centroid=64)
    means.train(vectors)
    lists = Lists(np.asarray(means.centroids), means.index.search(vectors, 1)[1].ravel(), np.array([n_lists]))
    # Each vector finds itself first, which says nothing about a new text.
    queries = vectors[np.random.default_rng(seed).choice(n, min(n, _N_CHECKS), replace=False)]
    furthest = faiss.knn(queries, vectors, 1 + _N_NEIGHBOURS, faiss.METRIC_INNER_PRODUCT)[0][:, -1:]
    index, n_probes = Index(vectors, lists, gpu=False)._on_cpu, _FEWEST_PROBES
    while n_probes <= n_lists / 8:
        index.nprobe = n_probes
        if (index.search(queries, 1 + _N_NEIGHBOURS)[0][:, 1:] >= furthest - 1e-5).mean() >= LEAST_RECALL:
            return lists._replace(n_probes=np.array([n_probes]))
        n_probes = math.ceil(n_probes * 1.5)
    return None


def _would_crash() -> bool:
    """On macOS, FAISS and torch each bring an OpenMP runtime, and the two crash in one process."""
    return sys.platform == "darwin" and "torch" in sys.modules


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 << 20)  # the default reserves up to 1.5 GiB
    return resources
