"""The fast way to embed on a CPU: an ONNX graph, run without torch or transformers."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from shiwake.lib.encoders.layout import Layout
from shiwake.lib.encoders.tokens import Embedded, by_length
from shiwake.lib.encoders.windows import Windows

FLOAT32, INT8 = "float32.onnx", "int8.onnx"
EARLY = "early.onnx"  # the first layer alone, in int8, which gives its states' means over the text
_BATCH_TOKENS = 256  # small enough for a layer's activations to stay in a core's own cache


class Graph:
    def __init__(self, path: Path) -> None:
        self.windows = Windows(path.parent, Layout.saved(path.parent))
        options = onnxruntime.SessionOptions()
        # One single-threaded call for each core beats one call on all of them.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # shapes change with every batch
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            path,
            options,
            providers=["CPUExecutionProvider"],
            # The fused operator is several times slower than the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )

    def run(self, windows: Sequence[list[int]]) -> list[tuple[list[int], list[Any]]]:
        """The positions and the graph's outputs of each batch. A batch has one length, so no padding."""

        def run_batch(batch: list[int]) -> tuple[list[int], list[Any]]:
            return batch, self._session.run(None, {"ids": np.array([windows[i] for i in batch], np.int64)})

        pool = ThreadPoolExecutor(_n_cores())
        try:
            return list(pool.map(run_batch, by_length(list(map(len, windows)), _BATCH_TOKENS, slack=0)))
        finally:
            pool.shutdown(cancel_futures=True)

    def embed(self, texts: Sequence[str]) -> Embedded:
        tokens = self.windows.split(texts)
        batches = self.run([window for text in tokens for window in text.windows])
        order = np.argsort(np.concatenate([positions for positions, _ in batches]))
        vectors = np.concatenate([outputs[0] for _, outputs in batches])[order]
        if len(vectors) > len(tokens):
            counts = np.array([len(text.windows) for text in tokens])
            vectors = np.add.reduceat(vectors, counts.cumsum() - counts) / counts[:, None].astype(np.float32)
        return Embedded(vectors, np.array([text.truncated for text in tokens], dtype=bool))


def _n_cores() -> int:
    """Ray tells a worker its share of the machine through OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit() and int(share):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
