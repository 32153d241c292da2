"""Exact cosine search over the training texts' vectors, with FAISS: on the GPU when there is one."""

import sys
import threading
from functools import cache
from typing import Any

import faiss
import numpy as np

from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.rows import Ints

_GPU_LOCK = threading.Lock()  # GPU indexes are not thread-safe, even for search


def unit(vectors: Vectors) -> Vectors:
    """Scaled to length 1. A zero vector stays zero, and so is at distance 1 from everything."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), dtype=np.float32)


def has_gpu() -> bool:
    return bool(faiss.get_num_gpus())


class Index:
    def __init__(self, vectors: Vectors, *, gpu: bool | None = None) -> None:
        """vectors: (n, dim), unit length."""
        self.vectors = vectors
        self.on_gpu = has_gpu() if gpu is None else gpu
        self._index: Any = faiss.IndexFlatIP(vectors.shape[1])
        if self.on_gpu:
            self._index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, self._index)
        self._index.add(vectors)

    def search(self, queries: Vectors, k: int) -> tuple[Vectors, Ints]:
        """Cosine distances and positions, (n, min(k, size)), nearest first and equals in index order."""
        queries, k = unit(queries), min(k, len(self.vectors))
        if sys.platform == "darwin" and "torch" in sys.modules:
            # There, FAISS and torch each bring an OpenMP runtime, and the two crash in one process.
            everything = queries @ self.vectors.T
            positions = np.argpartition(-everything, k - 1, axis=1)[:, :k]
            similarity = np.take_along_axis(everything, positions, 1)
        else:
            with _GPU_LOCK if self.on_gpu else threading.Lock():
                similarity, positions = self._index.search(queries, k)
        order = np.lexsort((positions, -similarity))
        return (1 - np.take_along_axis(similarity, order, 1)).clip(0), np.take_along_axis(positions, order, 1)


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 << 20)  # the default reserves up to 1.5 GiB
    return resources
