import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from shiwake.lib.errors import UserError
from shiwake.lib.routing import Mix, highest_precision, least_confidence, measure_routing
from shiwake.lib.thresholds import p_values
from tests import tiny


def calibrated(rng, n):
    confidence = rng.beta(4, 0.6, n)
    return confidence, rng.random(n) < confidence


@given(seed=st.integers(0, 10_000), n=st.integers(0, 150), precision=st.sampled_from([0.8, 0.9, 0.95]))
def test_the_cut_is_the_lowest_that_passes_a_binomial_test(seed, n, precision):
    confidence, right = calibrated(np.random.default_rng(seed), n)
    confidence = confidence.round(1)
    taken = {cut: right[confidence >= cut] for cut in set(confidence)}
    shown = [
        cut for cut, r in taken.items() if binomtest(r.sum(), len(r), precision, "greater").pvalue <= 0.1
    ]
    assert least_confidence(confidence, right, precision) == min(shown, default=None)


def test_fresh_rows_above_the_cut_have_the_precision():
    rng = np.random.default_rng(0)
    fresh, _ = calibrated(rng, 100_000)
    cuts = [least_confidence(*calibrated(rng, 500), 0.95) for _ in range(200)]
    assert np.mean([fresh[fresh >= cut].mean() >= 0.95 for cut in cuts]) >= 0.85


def test_the_interval_narrows_with_more_rows_and_rejected_rows_are_never_routed():
    def measure(n, accepted=1.0):
        return measure_routing(*calibrated(np.random.default_rng(0), n), np.arange(n) < accepted * n, 0.95)

    few, many = measure(300), measure(5000)
    assert few.low < many.low < many.share < many.high
    assert few.high - few.low > 2 * (many.high - many.low)
    assert measure(5000, 0.5).share == pytest.approx(many.share / 2, abs=0.03)


def test_too_few_rows_are_not_reachable_even_if_all_are_right():
    shares = [
        measure_routing(np.ones(n), np.ones(n, bool), np.ones(n, bool), 0.95).share for n in (0, 44, 45)
    ]
    assert shares == [None, None, 1]
    with pytest.raises(UserError, match=r"such as 0\.95"):
        least_confidence(np.ones(3), np.ones(3, bool), 95)


@pytest.mark.parametrize(("share", "shift"), [(0.2, 2), (0.5, 2.5), (0.8, 2)])
def test_a_dumps_mix_is_found_without_labels_and_its_unknown_texts_count_as_mistakes(share, shift):
    rng, n, mixes, precisions = np.random.default_rng(0), 2000, [], []
    for _ in range(10):
        held_out, is_unknown = np.sort(rng.normal(size=n)), rng.random(20_000) < share
        found = p_values(held_out, rng.normal(shift * is_unknown))
        mixes.append(mix := Mix.of(found, n))
        odds = mix.odds(p_values(held_out, held_out), n)
        cut = least_confidence(1 / (1 + odds), np.ones(n, bool), 0.95, odds)
        precisions.append(1 - is_unknown[1 / (1 + mix.odds(found, n)) >= cut].mean())
    assert np.mean(mixes, 0) == pytest.approx((share, shift), rel=0.05)
    assert 0.94 < np.mean(precisions) < 0.98


def test_a_dump_of_known_texts_has_next_to_none_and_no_texts_tell_nothing():
    rng = np.random.default_rng(0)
    assert Mix.of(p_values(np.sort(rng.normal(size=500)), rng.normal(size=5000)), 500).share < 0.03
    assert Mix.of(np.zeros(0), 500).share == pytest.approx(0.5)


def test_a_weak_model_expects_unknown_texts_that_look_almost_known():
    rng = np.random.default_rng(0)
    dump = p_values(np.sort(rng.normal(size=2000)), rng.normal(0.5 * (np.arange(5000) < 1500)))
    assert Mix.of(dump, 2000).share < 0.15 < 0.2 < Mix.of(dump, 2000, accuracy=0.6).share < 0.45


def test_the_highest_precision_of_flawless_rows_is_the_binomial_bound():
    for n in 5, 20, 48:
        assert highest_precision(np.ones(n), np.ones(n, bool)) == int(100 * 0.1 ** (1 / n)) / 100
    assert highest_precision(np.ones(9), np.zeros(9, bool)) is None


def test_the_auto_rows_have_the_precision_though_unknown_texts_slip_through(tmp_path, tiny_encoder):
    model = tiny.train(tmp_path, tiny_encoder, tiny.labelled(400), method="frozen")
    known = tiny.labelled(300, seed=1)
    near = [f"{text} rain snow" for text in tiny.texts_about("refund", 900, 2)]
    found, truth = model.predict(known.texts + near, precision=0.95), known.labels + [None] * len(near)
    right = (found["label"] == truth).fillna(False)
    assert right[found["status"] == "known"].mean() < 0.9
    assert found["auto"].sum() > 100
    assert right[found["auto"]].mean() >= 0.95
    assert model.predict(known.texts, precision=0.95)["auto"].mean() > 0.85
