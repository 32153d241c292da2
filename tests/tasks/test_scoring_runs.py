import numpy as np
import pytest

from shiwake.tasks.scoring_runs import has_jumped


@pytest.mark.parametrize("n", [20, 300, 100_000])
def test_a_steady_share_seldom_raises_an_alarm(n):
    shares = np.random.default_rng(0).binomial(n, 0.2, (2000, 2)) / n
    assert np.mean([has_jumped(usual, n, share, n) for usual, share in shares]) < 0.005


def test_a_rise_of_over_five_points_in_a_large_dump_does():
    assert [has_jumped(0.2, 1e5, share, 1e5) for share in (0.1, 0.24, 0.26)] == [False, False, True]
