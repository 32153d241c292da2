import numpy as np
import pytest
from scipy.stats import ttest_rel

from shiwake.lib.gate import compare, weigh
from shiwake.lib.metrics import Judged
from tests import tiny


def judged(right, novelty=None, is_unknown=None):
    n = len(right)
    is_unknown = np.zeros(n, bool) if is_unknown is None else is_unknown
    truth, chosen = np.column_stack([~is_unknown, np.zeros(n, bool)]), np.column_stack([right, ~right])
    return Judged(truth, is_unknown, chosen, np.zeros(n) if novelty is None else novelty, np.ones(n))


def retrains(rng, drop, n=500, doubtful=0.1):
    """Two models of 88% accuracy, less drop for the second, that agree on the easy rows and the hopeless."""
    chance = rng.choice([1, 0.5, 0], n, p=[0.88 - doubtful / 2, doubtful, 0.12 - doubtful / 2])
    return rng.random(n) < chance, rng.random(n) < chance * (1 - drop / 0.88)


@pytest.mark.parametrize(("drop", "least", "most"), [(0, 0.9, 1), (0.05, 0, 0.1)])
@pytest.mark.parametrize("doubtful", [0.1, 0.24])
def test_equal_retrains_pass_and_those_five_points_worse_do_not(drop, least, most, doubtful):
    rng = np.random.default_rng(0)
    verdicts = [
        weigh(*map(judged, retrains(rng, drop, doubtful=doubtful)), np.ones(500, bool)).passed
        for _ in range(1000)
    ]
    assert least <= np.mean(verdicts) <= most


def test_the_verdict_is_that_of_a_paired_test_with_a_margin_of_one_point():
    rng = np.random.default_rng(1)
    for _ in range(200):
        before, after = retrains(rng, 0.025)
        p = ttest_rel(after + 0.01, before.astype(float), alternative="less").pvalue
        if abs(p - 0.2) > 0.002:  # the t and normal distributions differ this little
            assert weigh(judged(before), judged(after), np.ones(500, bool)).passed == (p > 0.2)


def test_a_lower_auroc_is_refused_at_equal_accuracy():
    rng, is_unknown, right = np.random.default_rng(0), np.arange(300) < 100, np.ones(300, bool)
    noise = rng.normal(size=300)
    sharp, blunt = (judged(right, noise + gap * is_unknown, is_unknown) for gap in (3, 1))
    assert "AUROC" in weigh(sharp, blunt, right).reason
    assert [weigh(*pair, right).passed for pair in ((sharp, blunt), (blunt, sharp))] == [False, True]


@pytest.mark.parametrize(
    ("n_new", "is_sampled", "passes"), [(40, True, True), (40, False, False), (5, True, False)]
)
def test_a_new_class_may_cost_the_old_ones_only_if_real_traffic_gains(n_new, is_sampled, passes):
    rows = np.arange(300 + n_new)
    is_new = rows >= 300
    before, after = judged(np.ones(len(rows), bool), is_unknown=is_new), judged(rows % 10 > 0)
    verdict = weigh(before, after, rows < 200, (rows >= 200) & is_sampled)
    assert verdict.passed == passes
    assert (
        "on real traffic" if passes else "on the champion's classes went from 100.0% to 90.0%"
    ) in verdict.reason


def test_too_few_rows_cannot_tell():
    right = np.ones(10, bool)
    assert weigh(judged(right), judged(right), right) == (
        False,
        "there are too few rows to tell: 10 that neither version fitted",
    )


@pytest.fixture(scope="module")
def champion(tmp_path_factory, tiny_encoder):
    return tiny.train(tmp_path_factory.mktemp("champion"), tiny_encoder, tiny.labelled(80), method="frozen")


def test_a_lost_class_is_named(champion, tmp_path, tiny_encoder):
    challenger = tiny.train(tmp_path, tiny_encoder, tiny.labelled(80, tiny.KNOWN[:2]), method="frozen")
    assert compare(champion, challenger) == (False, "it lacks 1 of the champion's classes: login")


def test_swapped_labels_do_not_win_by_swapping_the_yardstick_too(champion, tmp_path, tiny_encoder):
    swapped = tiny.labelled(400, names=["delivery", "refund", "login"])
    challenger = tiny.train(
        tmp_path, tiny_encoder, swapped, stored_roles=champion.rows.roles, method="frozen"
    )
    assert challenger.manifest.summary.accuracy > 0.9
    verdict = compare(champion, challenger)
    assert not verdict.passed
    assert "measurably worse: accuracy on the champion's held-out rows" in verdict.reason


def test_rows_that_either_version_fitted_do_not_count(champion, tmp_path, tiny_encoder):
    fresh = tiny.labelled(12, seed=7)
    challenger = tiny.train(tmp_path, tiny_encoder, tiny.labelled(80), dev=fresh, method="frozen")
    assert "on 36 rows that neither version fitted" in compare(champion, challenger).reason
