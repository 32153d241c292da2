import json
import os
import subprocess
import sys

import numpy as np
import pytest

from shiwake.lib.index import Index, make_lists, unit
from tests import tiny

ON_A_CPU = """
import json, pathlib, sys
from shiwake.lib.model import Model
model = Model(pathlib.Path(sys.argv[1]))
assert not model.on_gpu
print(json.dumps(model.predict(json.load(sys.stdin), false_reject=0.1)["status"].tolist()))
"""


@pytest.mark.parametrize(("n_rows", "k"), [(3, 15), (20_000, 15), (5000, 1010)])
def test_faiss_on_the_gpu_finds_the_cpus_neighbours(n_rows, k):
    rng = np.random.default_rng(0)
    vectors, queries = (unit(rng.normal(size=(n, 384)).astype(np.float32)) for n in (n_rows, 500))
    (near, found), (cpu_near, cpu_found) = (
        Index(vectors, gpu=gpu).search(queries, k) for gpu in (True, False)
    )
    np.testing.assert_allclose(near, cpu_near, atol=1e-5)
    assert (found == cpu_found).mean() > 0.99  # neighbours at all but equal distances may swap


def test_an_approximate_index_searches_the_same_lists_on_the_gpu():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(400, 64)).repeat(100, 0)
    vectors = unit((centres + 0.5 * rng.normal(size=centres.shape)).astype(np.float32))
    lists = make_lists(vectors)
    assert lists
    near, cpu_near = (Index(vectors, lists, gpu=gpu).search(vectors[::80], 15)[0] for gpu in (True, False))
    assert np.isclose(near, cpu_near, atol=1e-5).mean() > 0.999


@pytest.mark.parametrize("encoder", ["tiny", "bigru", "han", "tfidf"])
def test_a_model_trained_on_the_gpu_keeps_its_rate_on_a_cpu(tmp_path, encoder):
    pretrained = tiny.write_encoder(tmp_path / "encoder")
    model = tiny.train(tmp_path / "model", pretrained, tiny.labelled(1000), encoder=encoder)
    assert model.on_gpu
    texts = tiny.labelled(1000, seed=1).texts
    there = subprocess.check_output(
        [sys.executable, "-c", ON_A_CPU, model.folder],
        input=json.dumps(texts).encode(),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    on_cpu, on_gpu = np.array(json.loads(there)), model.predict(texts, false_reject=0.1)["status"]
    assert 0.06 < (on_cpu == "unknown").mean() < 0.14
    assert (on_cpu == on_gpu).mean() > 0.98
