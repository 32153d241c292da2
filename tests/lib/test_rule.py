from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.config import Decision
from shiwake.lib.index import Index, unit
from shiwake.lib.rule import Rule, Targets


def rule_over(vectors, labels, **options):
    targets = Targets.of([(label,) for label in labels], sorted(set(labels)), False)
    return Rule(unit(vectors), np.arange(len(labels)), targets, None, Decision(**options))


def cosine_distances(query, vectors):
    return [1 - query @ v / np.linalg.norm(query) / np.linalg.norm(v) for v in vectors]


@given(seed=st.integers(0, 10_000), n=st.integers(1, 30), k=st.integers(1, 40))
def test_the_index_finds_what_brute_force_finds(seed, n, k):
    vectors, queries = np.split(np.random.default_rng(seed).normal(size=(n + 3, 8)).astype("f"), [n])
    distances, positions = Index(unit(vectors)).search(queries, k)
    for query, found, where in zip(queries, distances, positions, strict=True):
        expected = np.array(cosine_distances(query, vectors))
        np.testing.assert_allclose(found, np.sort(expected)[:k], atol=1e-5)
        np.testing.assert_allclose(expected[where], found, atol=1e-5)


@given(seed=st.integers(0, 10_000), smallest=st.integers(1, 8))
def test_the_papers_rule_is_the_mean_distance_and_the_majority(seed, smallest):
    rng, labels = np.random.default_rng(seed), ["a"] * 9 + ["b"] * 9 + ["c"] * smallest
    vectors, queries = np.split(rng.normal(size=(len(labels) + 5, 6)).astype("f"), [len(labels)])
    decided = rule_over(vectors, labels, k_limit="smallest_class").decide(queries)
    for query, scores, novelty in zip(queries, *decided, strict=True):
        nearest = sorted(zip(cosine_distances(query, vectors), labels, strict=True))[: min(smallest, 5)]
        assert novelty == pytest.approx(np.mean([distance for distance, _ in nearest]), abs=1e-5)
        assert "abc"[scores.argmax()] == Counter(label for _, label in nearest).most_common(1)[0][0]


def test_a_class_of_one_shrinks_k_near_itself_only():
    rng = np.random.default_rng(0)
    vectors = (np.eye(4)[[0] * 10 + [1] * 10 + [2]] + rng.normal(0, 0.1, (21, 4))).astype("f")
    labels, queries = ["a"] * 10 + ["b"] * 10 + ["lone"], np.eye(4, dtype="f")[[0, 2]]
    decided = rule_over(vectors, labels).decide(queries)
    far, near = (sorted(cosine_distances(query, vectors)) for query in queries)
    assert decided.novelty == pytest.approx([np.mean(far[:5]), near[0]], abs=1e-5)
    assert decided.scores.argmax(1).tolist() == [0, 2]


@given(seed=st.integers(0, 10_000))
def test_examples_of_unknown_and_spreads_follow_their_formula(seed):
    rng, labels, spreads = np.random.default_rng(seed), ["a"] * 8 + ["b"] * 8, np.array([1, 1.5])
    vectors, unknown, queries = np.split(unit(rng.normal(size=(26, 5)).astype("f")), [16, 20])
    targets = Targets.of([(label,) for label in labels], ["a", "b"], False)
    rule = Rule(vectors, np.arange(16), targets, None, Decision(), None, unknown, spreads)
    for query, novelty in zip(queries, rule.decide(queries).novelty, strict=True):
        distance = np.sort(cosine_distances(query, vectors) / np.repeat(spreads, 8))[:5].mean()
        pull = max(0, distance + 0.2 - min(cosine_distances(query, unknown)))
        assert novelty == pytest.approx(distance + pull, abs=1e-5)


def test_an_example_of_unknown_is_judged_without_itself():
    vectors, unknown = np.eye(4, dtype="f")[[0] * 5], np.eye(4, dtype="f")[[1, 2]]
    targets = Targets.of([("a",)] * 5, ["a"], False)
    rule = Rule(vectors, np.arange(5), targets, None, Decision(), None, unknown)
    assert rule.decide(unknown).novelty == pytest.approx([2.2, 2.2])
    assert rule.decide(unknown, np.array([True, False])).novelty == pytest.approx([1.2, 2.2])


@given(seed=st.integers(0, 10_000))
def test_a_distance_counts_in_units_of_its_texts_reach_and_the_vote_does_not_change(seed):
    rng, labels = np.random.default_rng(seed), ["a"] * 10 + ["b"] * 10
    vectors, queries = np.split(rng.normal(size=(25, 4)).astype("f"), [20])
    rule = rule_over(vectors, labels)
    plain = rule.decide(queries)
    rule.measure_reaches(np.arange(20))
    apart = np.array([np.mean(sorted(cosine_distances(v, vectors))[1:6]) for v in vectors])
    reaches = np.clip((apart / np.median(apart)) ** 0.4, 0.7, 1.4)
    expected = [np.sort(cosine_distances(query, vectors) / reaches)[:5].mean() for query in queries]
    assert rule.decide(queries).novelty == pytest.approx(expected, abs=1e-3)
    assert (rule.decide(queries).scores == plain.scores).all()


def test_copies_of_a_text_change_no_reach():
    vectors, copies = np.random.default_rng(0).normal(size=(12, 4)).astype("f"), [*range(12), *[0, 1] * 4]
    once, repeated = rule_over(vectors, ["a"] * 12), rule_over(vectors[copies], ["a"] * 20)
    once.measure_reaches(np.arange(12))
    repeated.measure_reaches(np.array(copies))
    assert repeated.reaches == pytest.approx(once.reaches[copies])
