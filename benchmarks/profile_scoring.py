"""Where speed.py's English job spends its time, beside the CPU's limit: python benchmarks/profile_scoring.py

The limit is the rate of one long int8 matrix product on every core.
"""

import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import numpy as np
from common import machine
from speed import classify, prepare

from shiwake.lib import saved


def products_a_second(width, wide):
    import onnxruntime
    from onnx import numpy_helper, parser

    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (uint8[n,k] x) => (int32[n,m] y) {y = MatMulInteger(x, w)}'
    )
    model.graph.initializer.append(numpy_helper.from_array(np.ones((width, wide), np.int8), "w"))
    options, inputs = onnxruntime.SessionOptions(), {"x": np.ones((256, width), np.uint8)}
    options.intra_op_num_threads = 1
    session, start = onnxruntime.InferenceSession(model.SerializeToString(), options), time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        n_runs = sum(1 for _ in pool.map(lambda _: session.run(None, inputs), range(2000)))
    return n_runs * 256 * width * wide / (time.perf_counter() - start)


def profile():
    (model, texts, _), seconds, rows = prepare("english"), Counter(), Counter()
    classify(model, [f"text {i}" for i in range(2001)], None)
    tokens = Counter()

    def watch(owner, method, name):
        def watched(given, *rest):
            start, result = time.perf_counter(), plain(given, *rest)
            seconds[name] += time.perf_counter() - start
            rows[name] += len(given)
            tokens[name] += sum(map(len, given))
            return result

        plain = getattr(owner, method)
        setattr(owner, method, watched)

    for name, graph in ("whole encoder", model.embedder), ("first layer", model.early):
        watch(graph, "run", name)
        watch(graph.windows, "split", "tokenising")
    watch(model.rule, "decide", "search and vote")
    total, _ = classify(model, texts, None)
    sizes = json.loads((model.folder / saved.ENCODER / "config.json").read_bytes())
    width, wide, n_layers = (sizes[k] for k in ("hidden_size", "intermediate_size", "num_hidden_layers"))
    work = {
        "whole encoder": n_layers * width * (4 * width + 2 * wide),
        "first layer": width * (4 * width + wide),
    }
    limit = products_a_second(width, wide)
    print(f"{total:.1f} s in all. The limit is {limit / 1e9:.0f} billion multiply-adds a second.")
    for name, taken in seconds.most_common():
        least = f", {tokens[name] * work[name] / limit:.1f} s at the limit" if name in work else ""
        print(f"{name}: {taken:.1f} s for {rows[name]:,} rows{least}")
    print(f"all else: {total - seconds.total():.1f} s")


if __name__ == "__main__":
    print(machine())
    with TemporaryDirectory() as home:
        os.environ["SHIWAKE_HOME"] = home
        profile()
