"""How much can be routed with nobody looking: the accepted rows of highest confidence, at a set precision."""

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings
from shiwake.lib.thresholds import Floats

USUAL_PRECISION = 0.95
_DOUBT = 0.1  # the chance of so few mistakes, were the true precision only just the one asked for
_N_RESAMPLES, _MOST_RESAMPLED = 200, 20_000


class Routing(Settings):
    """The share of all rows, with a 90% bootstrap interval. None where the precision is not reachable."""

    precision: float
    share: float | None
    low: float | None
    high: float | None


def least_confidence(confidence: Floats, right: NDArray[np.bool_], precision: float) -> float | None:
    """The lowest cut above which a one-sided binomial test shows that precision. Of accepted rows alone."""
    from scipy.special import bdtr

    if not 0 < precision < 1:
        raise UserError(f"The precision is a share between 0 and 1, such as 0.95, not {precision}.")
    order = np.argsort(-confidence)
    ranked, n_wrong = confidence[order], np.cumsum(~right[order])
    is_shown = bdtr(n_wrong, np.arange(1, len(order) + 1), 1 - precision) <= _DOUBT
    cuts = ranked[is_shown & (np.diff(ranked, append=-1) < 0)]  # equals go together
    return float(cuts[-1]) if len(cuts) else None


def measure_routing(
    confidence: Floats, right: NDArray[np.bool_], accepted: NDArray[np.bool_], precision: float
) -> Routing:
    def share(rows: NDArray[np.int64]) -> float:
        taken = rows[accepted[rows]]
        cut = least_confidence(confidence[taken], right[taken], precision)
        return 0 if cut is None else float((confidence[taken] >= cut).sum() / len(rows))

    n, rng = len(confidence), np.random.default_rng(0)
    if not (found := share(np.arange(n))):
        return Routing(precision=precision, share=None, low=None, high=None)
    resampled = [share(rng.integers(n, size=min(n, _MOST_RESAMPLED))) for _ in range(_N_RESAMPLES)]
    low, high = np.quantile([*resampled], [0.05, 0.95])
    return Routing(precision=precision, share=found, low=min(low, found), high=max(high, found))
