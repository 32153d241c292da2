import numpy as np
import pytest

from shiwake.lib.index import Index, make_lists, unit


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
