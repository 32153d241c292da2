"""How much can be routed with nobody looking: the accepted rows of highest confidence, at a set precision."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings
from shiwake.lib.thresholds import Floats

USUAL_PRECISION = 0.95
_DOUBT = 0.1  # the chance of so few mistakes, were the true precision only just the one asked for
_N_RESAMPLES, _MOST_RESAMPLED = 200, 20_000
_SHARES = np.linspace(0.005, 0.995, 100)
_LEAST_SHIFTS, _MOST_SHIFT, _SHIFT_STEP = (0.35, 1.25), 4, 0.25  # AUROCs of 0.6, 0.81 and 0.998


class Routing(Settings):
    """The share of all rows, with a 90% bootstrap interval. None where the precision is not reachable."""

    precision: float
    share: float | None
    low: float | None
    high: float | None


class Mix(NamedTuple):
    """A dump's unknown texts. As a normal score, a known text's p-value has mean 0 and theirs has `shift`."""

    share: float
    shift: float

    @classmethod
    def of(cls, p_values: Floats, n_held_out: int, accuracy: float = 1) -> Self:
        """The posterior mean, from a dump's p-values alone. With few of those, half are taken as unknown."""
        from scipy.special import ndtr, ndtri, softmax

        # A model that confuses its own classes is no better at telling others from them.
        least = np.clip(2**0.5 * ndtri(accuracy), *_LEAST_SHIFTS)
        shifts = np.arange(least, _MOST_SHIFT + 0.01, _SHIFT_STEP)
        values, counts = np.unique(p_values, return_counts=True)
        upper, lower = values, (values - 1 / (n_held_out + 1)).clip(0)
        if_unknown = ndtr(ndtri(upper) + shifts[:, None]) - ndtr(ndtri(lower) + shifts[:, None])
        ratios = if_unknown * (n_held_out + 1)
        log_likelihood = np.stack([np.log(1 - share + share * ratios) @ counts for share in _SHARES])
        # All p-values share the held-out rows' noise, so no dump tells more than that many rows would.
        weights = softmax(log_likelihood * n_held_out / (n_held_out + len(p_values))) * _SHARES[:, None]
        return cls(float(weights.sum()), float(weights.sum(0) @ shifts / weights.sum()))

    def odds(self, p_values: Floats, n_held_out: int) -> Floats:
        """How many of the dump's unknown texts have such a p-value, for each known one."""
        from scipy.special import ndtri

        normal = -ndtri(p_values - 0.5 / (n_held_out + 1))
        return np.asarray(self.share / (1 - self.share) * np.exp(self.shift * (normal - self.shift / 2)))


def least_confidence(
    confidence: Floats, right: NDArray[np.bool_], precision: float, odds: Floats | None = None
) -> float | None:
    """The lowest cut above which a one-sided binomial test shows that precision. Of accepted rows alone.

    odds: for each row, the unknown texts that come with it, each of them a mistake.
    """
    from scipy.special import bdtr

    if not 0 < precision < 1:
        raise UserError(f"The precision is a share between 0 and 1, such as 0.95, not {precision}.")
    order, n_rows = np.argsort(-confidence), np.arange(1, len(confidence) + 1)
    ranked, n_wrong = confidence[order], np.cumsum(~right[order])
    needed = precision * (1 if odds is None else 1 + odds[order].cumsum() / n_rows)
    is_shown = bdtr(n_wrong, n_rows, np.maximum(1 - needed, 0)) <= _DOUBT
    cuts = ranked[is_shown & (np.diff(ranked, append=-1) < 0)]  # equals go together
    return float(cuts[-1]) if len(cuts) else None


def highest_precision(confidence: Floats, right: NDArray[np.bool_]) -> float | None:
    """In whole per cent, the most that least_confidence finds a cut for. None if that is under a half."""
    wanted = (percent / 100 for percent in range(99, 49, -1))
    return next((each for each in wanted if least_confidence(confidence, right, each) is not None), None)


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
