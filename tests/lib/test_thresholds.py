import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.thresholds import TOLERANCE, auto, conformal, least_rate, p_values, rows_needed, valley
from tests import tiny

score = st.integers(-20, 20).map(lambda n: n / 8)  # coarse, so that ties are common
scores = st.lists(score, min_size=20, max_size=120).map(np.sort)
rates = st.floats(0.05, 0.99)


def mixture(n_known, n_unknown, *, gap=5.0, seed=0):
    rng = np.random.default_rng(seed)
    return np.sort(rng.normal(size=1000)), np.append(
        rng.normal(size=n_known), rng.normal(gap, size=n_unknown)
    )


@given(scores, score)
def test_a_p_value_counts_the_held_out_scores_that_are_at_least_as_high(held_out, novelty):
    expected = (1 + sum(x >= novelty for x in held_out)) / (len(held_out) + 1)

    assert p_values(held_out, np.array([novelty, novelty + TOLERANCE / 2])).tolist() == [expected] * 2


@given(scores, scores, rates)
def test_a_text_is_rejected_exactly_when_its_p_value_is_at_most_the_rate(held_out, dump, rate):
    dump = np.concatenate([dump, held_out + TOLERANCE, held_out + 2 * TOLERANCE])

    assert ((dump > conformal(held_out, rate).novelty) == (p_values(held_out, dump) <= rate)).all()


@given(scores, rates)
def test_of_exchangeable_scores_no_more_than_the_rate_is_rejected(everything, rate):
    rejected = [x > conformal(np.delete(everything, i), rate).novelty for i, x in enumerate(everything)]

    assert np.mean(rejected) <= rate


@given(st.integers(20, 120), rates)
def test_without_ties_the_rate_is_met_to_within_one_row(n, rate):
    everything = np.arange(n, dtype=float)

    rejected = [x > conformal(np.delete(everything, i), rate).novelty for i, x in enumerate(everything)]

    assert rate - 1 / n - 1e-12 <= np.mean(rejected) <= rate


@given(st.integers(1, 999).map(lambda n: n / 1000))
def test_rows_needed_is_the_fewest_that_are_not_refused(rate):
    n = rows_needed(rate)

    assert conformal(np.zeros(n), rate).novelty == TOLERANCE
    assert conformal(np.zeros(n), least_rate(n)).novelty == TOLERANCE
    with pytest.raises(UserError, match=f"--false-reject {least_rate(n - 1)} or more"):
        conformal(np.zeros(n - 1), rate)


def test_a_rate_of_zero_rejects_nothing():
    assert conformal(np.zeros(0), 0).novelty == np.inf


@pytest.mark.parametrize("rate", [-0.1, 1, 5, np.nan])
def test_a_rate_is_a_share(rate):
    with pytest.raises(UserError, match=r"such as 0\.05"):
        conformal(np.zeros(100), rate)


@pytest.mark.parametrize("n_unknown", [0, 200, 1000, 1800, 2000])
def test_auto_estimates_the_unknown_share_and_errs_little_more_than_an_oracle(n_unknown):
    held_out, dump = mixture(2000 - n_unknown, n_unknown, gap=3)
    is_unknown = np.arange(2000) >= 2000 - n_unknown

    threshold = auto(held_out, dump)

    oracle = min(np.mean((dump > t) != is_unknown) for t in [-np.inf, *dump])
    assert threshold.unknown_share == pytest.approx(n_unknown / 2000, abs=0.07)
    assert np.mean((dump > threshold.novelty) != is_unknown) <= oracle + 0.02
    assert np.isfinite(threshold.novelty)


def test_auto_is_not_misled_by_many_equal_scores():
    known = np.repeat([0.0, 0.1], [80, 20])

    threshold = auto(known, np.append(known, np.ones(100)))

    assert threshold.unknown_share == pytest.approx(0.5)
    assert 0.1 < threshold.novelty < 1


def test_auto_rejects_a_dump_that_is_all_far_away_with_a_finite_threshold():
    threshold = auto(*mixture(0, 100, gap=20))

    assert threshold.unknown_share == 1
    assert -10 < threshold.novelty < 15


@pytest.mark.parametrize(("n_known", "n_unknown"), [(100, 100), (1800, 200), (200, 1800)])
def test_the_valley_lies_between_two_humps(n_known, n_unknown):
    assert valley(*mixture(n_known, n_unknown)).novelty == pytest.approx(2.5, abs=0.9)


def test_the_dip_after_copies_of_training_texts_is_not_the_valley():
    held_out, dump = mixture(1000, 200, gap=6)

    assert valley(held_out, np.append(dump, np.full(1000, -6))).novelty == pytest.approx(3, abs=1)


@given(st.integers(0, 1000), st.sampled_from(["normal", "lognormal", "uniform"]), st.sampled_from([50, 1000]))
def test_one_hump_has_no_valley(seed, shape, n):
    held_out, dump = getattr(np.random.default_rng(seed), shape)(size=(2, n))

    with pytest.raises(UserError, match=r"no valley\. Use --threshold auto"):
        valley(np.sort(held_out), dump)


def test_equal_scores_have_no_valley():
    with pytest.raises(UserError, match="no valley"):
        valley(np.zeros(20), np.ones(100))


@pytest.mark.parametrize("rule", ["auto", "valley"])
def test_a_threshold_fitted_to_a_dump_separates_its_new_topic(tiny_model, rule):
    texts = [*tiny.labelled(60, seed=1).texts, *tiny.texts_about("weather", 180)]

    rejected = tiny_model.predict(texts, threshold=rule)["status"] == "unknown"

    assert rejected[:180].mean() < 0.2 < 0.8 < rejected[180:].mean()
