"""Valgrind's processor has AVX2 but neither AVX-512 nor VNNI, so ONNX Runtime takes other kernels on it."""

import json
import subprocess
import sys

import numpy as np

from shiwake.lib.encoders import ENGLISH
from shiwake.lib.encoders.graph import Graph
from shiwake.tasks.hub import fetch_encoder
from tests import tiny

EMBED = """
import json, pathlib, sys
from shiwake.lib.encoders.graph import Graph
print(json.dumps(Graph(pathlib.Path(sys.argv[1])).embed(json.load(sys.stdin)).vectors.tolist()))
"""


def test_int8_gives_the_same_novelty_without_vnni(tmp_path):
    model = tiny.train(tmp_path / "m", fetch_encoder(ENGLISH), tiny.labelled(100), false_reject=0.02)
    graph, texts = model.folder / "encoder" / "int8.onnx", tiny.labelled(4, tiny.TOPICS, seed=1).texts
    command = ["valgrind", "--quiet", "--tool=none", sys.executable, "-c", EMBED, graph]
    there = np.array(
        json.loads(subprocess.check_output(command, input=json.dumps(texts).encode())), np.float32
    )
    here = Graph(graph).embed(texts).vectors
    np.testing.assert_allclose(model.rule.decide(there).novelty, model.rule.decide(here).novelty, atol=0.01)
