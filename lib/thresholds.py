"""Turns novelty into known or unknown. A text is unknown when its novelty is above the threshold."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.errors import UserError

Floats = NDArray[np.float64]

# Scores this close count as equal, so float noise cannot move a text across its own held-out score.
TOLERANCE = 1e-5


class Threshold(NamedTuple):
    novelty: float
    unknown_share: float | None = None  # of the dump, where the rule estimates it


def rows_needed(false_reject: float) -> int:
    """The fewest held-out scores with which any text can be rejected at this rate."""
    return math.ceil(1 / false_reject - 1e-9) - 1 if false_reject else 0


def least_rate(n_scores: int) -> float:
    return math.ceil(10_000 / (n_scores + 1)) / 10_000


def p_values(held_out: Floats, novelty: Floats) -> Floats:
    """Split-conformal: (1 + held-out scores at least as high) / (n + 1). held_out is sorted."""
    n_below = np.searchsorted(held_out + TOLERANCE, novelty, side="left")
    return np.asarray((1 + len(held_out) - n_below) / (len(held_out) + 1))


def conformal(held_out: Floats, false_reject: float) -> Threshold:
    """Rejects exactly the texts whose p-value is at most false_reject."""
    if not 0 <= false_reject < 1:
        raise UserError(
            f"The false-reject rate is a share from 0 to below 1, such as 0.05, not {false_reject}."
        )
    n = len(held_out)
    rank = int((np.arange(1, n + 1) / (n + 1) <= false_reject).sum())
    if rank == 0 and false_reject:
        raise UserError(
            f"This model has {n} held-out scores, too few for a false-reject rate of {false_reject}. Use "
            f"--false-reject {least_rate(n)} or more, or train with that rate on more texts."
        )
    return Threshold(float(held_out[n - rank] + TOLERANCE) if rank else math.inf)


def auto(held_out: Floats, dump: Floats) -> Threshold:
    """The threshold with the fewest expected mistakes on the dump, found without its labels."""
    if len(held_out) == 0:
        raise UserError("This model has no held-out scores to compare a dump with. Train it on more texts.")
    dump = np.sort(dump)
    # Hardly any unknown text looks as familiar as the more familiar half of the known ones.
    middle = np.median(held_out) + TOLERANCE
    known_share = min(1.0, float(np.mean(dump <= middle) / np.mean(held_out <= middle)))
    candidates = np.union1d(dump, held_out)
    accepted, known_accepted = (np.searchsorted(s, candidates, "right") / len(s) for s in (dump, held_out))
    mistakes = accepted + known_share * (1 - 2 * known_accepted)
    return Threshold(float(candidates[np.argmin(mistakes)] + TOLERANCE), 1 - known_share)


def valley(held_out: Floats, dump: Floats) -> Threshold:
    """Paper B: the low point between the two humps of the dump's novelty."""
    from scipy.signal import find_peaks
    from scipy.stats import gaussian_kde

    if np.ptp(dump) > TOLERANCE:
        estimate, grid = gaussian_kde(dump), np.linspace(dump.min(), dump.max(), 512)
        density = estimate(grid)
        dips, shape = find_peaks(-density, prominence=0)
        # A dip counts when it is deeper than three standard errors of the estimate at the lower hump.
        hump, bandwidth = density[dips] + shape["prominences"], math.sqrt(estimate.covariance[0, 0])
        depth = shape["prominences"] / np.sqrt(hump / (2 * math.sqrt(math.pi) * len(dump) * bandwidth))
        if len(held_out):  # copies of training texts make a hump of their own, below the known texts'
            depth[grid[dips] < np.median(held_out)] = 0
        if len(dips) and depth.max() > 3:
            return Threshold(float(grid[dips[depth.argmax()]]))
    raise UserError("This dump's novelty scores have no valley. Use --threshold auto or --false-reject.")


FITTED_TO_THE_DUMP = {"auto": auto, "valley": valley}
