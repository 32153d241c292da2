"""Valgrind's processor has AVX2 but neither AVX-512 nor VNNI, so ONNX Runtime takes other kernels on it."""

import json
import subprocess
import sys

import numpy as np

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENGLISH
from shiwake.lib.encoders.export import export_int8
from shiwake.lib.encoders.graph import Graph
from shiwake.lib.encoders.transformer import Transformer
from shiwake.lib.index import unit
from shiwake.tasks.hub import fetch_encoder
from tests import tiny

EMBED = """
import json, pathlib, sys
from shiwake.lib.encoders.graph import Graph
print(json.dumps(Graph(pathlib.Path(sys.argv[1])).embed(json.load(sys.stdin)).vectors.tolist()))
"""


def test_int8_gives_the_same_vectors_without_vnni(tmp_path):
    Transformer.build(Config(encoder=ENGLISH), [], fetch_encoder).save(tmp_path)
    export_int8(tmp_path, tiny.labelled(30).texts)
    graph, texts = tmp_path / "int8.onnx", tiny.labelled(2, tiny.TOPICS, seed=1).texts
    command = ["valgrind", "--quiet", "--tool=none", sys.executable, "-c", EMBED, graph]
    there = json.loads(subprocess.check_output(command, input=json.dumps(texts).encode()))
    cosines = (unit(np.float32(there)) * unit(Graph(graph).embed(texts).vectors)).sum(1)
    assert cosines.min() > 0.995
