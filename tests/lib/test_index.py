import numpy as np
import pytest

from shiwake.lib import index
from shiwake.lib.evaluation import evaluate
from shiwake.lib.index import Index, make_lists, unit
from shiwake.lib.scorer import Scorer
from shiwake.lib.sorter import Sorter
from tests import tiny


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(index, "MOST_EXACT_ROWS", 1000)


def blobs(n, spread, seed):
    centres = np.random.default_rng(0).normal(size=(100, 32))
    rng = np.random.default_rng(seed)
    return unit((centres[rng.integers(100, size=n)] + spread * rng.normal(size=(n, 32))).astype(np.float32))


def test_a_small_index_is_exact():
    assert make_lists(blobs(30_000, 0.5, 1)) is None


def test_a_large_index_finds_the_neighbours_of_fresh_queries(small_limit):
    vectors, queries = blobs(10_000, 0.8, 1), blobs(500, 0.8, 2)
    approximate = Index(vectors, lists := make_lists(vectors))
    assert lists.n_probes <= len(lists.centroids) / 8
    distances, found = approximate.search(queries, 5)
    exact = np.argsort(-queries @ vectors.T, axis=1)[:, :5]
    assert np.mean([len({*a} & {*b}) / 5 for a, b in zip(found, exact, strict=True)]) > 0.96
    np.testing.assert_allclose(distances, 1 - np.einsum("qd,qkd->qk", queries, vectors[found]), atol=1e-5)
    np.testing.assert_array_equal(approximate.vectors, vectors)


def test_vectors_that_do_not_cluster_fail_the_check_and_stay_exact(small_limit):
    assert make_lists(blobs(10_000, 100, 1)) is None


def test_more_neighbours_than_the_probed_lists_hold_are_still_found(small_limit):
    vectors = blobs(5000, 0.3, 1)
    found = Index(vectors, make_lists(vectors)).search(vectors[:3], 1000)[1]
    assert np.mean(np.sort(found) == np.sort(Index(vectors).search(vectors[:3], 1000)[1])) > 0.99


def test_a_model_with_an_approximate_index_keeps_its_scores_and_rate(small_limit, tmp_path, tiny_encoder):
    model = tiny.train(tmp_path, tiny_encoder, tiny.labelled(1000, tiny.TOPICS), method="frozen")
    assert model.rule.index.lists
    held_out = [model.rows.texts[i] for i in model.rows.for_calibration()]
    for way in Scorer(model), Sorter(model).scorer:  # without the shortcut, and with it
        np.testing.assert_allclose(np.sort(way.score(held_out)["novelty"]), way.held_out, atol=1e-5)
    assert 0.03 < evaluate(model, tiny.labelled(400, tiny.TOPICS, seed=1)).false_reject_rate < 0.07
