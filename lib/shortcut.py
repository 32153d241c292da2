"""The shortcut: the encoder's first layer guesses a text's vector, and settles the texts that are clear."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from shiwake.lib.calibration import Calibration
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.metrics import Flags
from shiwake.lib.rule import Decided
from shiwake.lib.thresholds import TOLERANCE, Floats

_MISSED_PROBES = 0.002  # the share that may be settled wrongly, on each side of the band
_MISSED_HELD_OUT = 0.05  # likewise, as a share of those that the threshold rejects


class Band(NamedTuple):
    """A text whose guessed novelty lies in it, or below it with a split vote, gets the whole encoder."""

    low: float
    high: float
    scale: float  # a guess makes known texts look stranger than they are, which this undoes

    def settles(self, novelty: Floats, is_unanimous: Flags) -> Flags:
        return np.asarray((novelty > self.high) | ((novelty < self.low) & is_unanimous))

    def rescaled(self, novelty: Floats) -> Floats:
        return np.where(novelty < self.low, novelty * self.scale, novelty)


@dataclass(frozen=True)
class Shortcut:
    weights: Vectors  # (n_features + 1, dim), the bias last
    confidence_weights: Floats
    probes: Floats  # (n, 4): guessed and full novelty; whether the guess is unanimous, and of the same class
    outcomes: Floats  # (n, 3): those of the int8 path's calibration, row for row, as the guess has them
    is_unanimous: Flags  # of those rows
    is_known: Flags

    def band(self, threshold: float, full: Calibration) -> Band:
        """The narrowest round the threshold that settles next to no probe or held-out row wrongly."""
        guessed, novelty, is_unanimous, is_same = self.probes.T
        is_wrong = (is_unanimous > 0) & ((novelty > threshold) | (is_same == 0))
        n = int(_MISSED_PROBES * len(guessed))
        lows, highs = [_nth(guessed[is_wrong], n)], [-_nth(-guessed[novelty <= threshold], n)]

        # The row that sets the threshold counts on both sides, so that it stays where it is.
        guessed, novelty = self.outcomes[self.is_known, 0], full.columns()[0][self.is_known]
        is_above = novelty >= threshold - 2 * TOLERANCE
        n = int(_MISSED_HELD_OUT * is_above.sum())
        lows.append(_nth(guessed[is_above & self.is_unanimous[self.is_known]], n))
        highs.append(-_nth(-guessed[novelty <= threshold], n))
        scale = min(1.0, float(np.median(novelty) / max(TOLERANCE, np.median(guessed))))
        return Band(min(threshold, *lows) - 2 * TOLERANCE, max(threshold, *highs) + 2 * TOLERANCE, scale)

    def calibration(self, band: Band, full: Calibration) -> Calibration:
        """The held-out rows, each scored the way that a fresh text would be."""
        settled = band.settles(self.outcomes[:, 0], self.is_unanimous)
        guessed = np.column_stack([band.rescaled(self.outcomes[:, 0]), self.outcomes[:, 1:]])
        outcomes = np.where(settled[:, None], guessed, full.outcomes)
        return Calibration(
            novelty=np.sort(outcomes[self.is_known, 0]).tolist(),
            confidence_weights=full.confidence_weights,
            outcomes=outcomes.tolist(),
        )

    def save(self, path: Path) -> None:
        save_file({each.name: np.ascontiguousarray(getattr(self, each.name)) for each in fields(self)}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))


def guess(features: Vectors, weights: Vectors) -> Vectors:
    return np.asarray(features @ weights[:-1] + weights[-1])


def is_unanimous(decided: Decided) -> Flags:
    return np.asarray(decided.scores.max(1) > 1 - 1e-9)


def _nth(values: Floats, n: int) -> float:
    """From the smallest, counting from 0. Infinite if there are no more."""
    return float(np.sort(values)[n]) if n < len(values) else np.inf
