"""What one scoring path learned from the held-out rows: their novelty, and how far to trust a class."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.routing import highest_precision
from shiwake.lib.rule import Decided
from shiwake.lib.settings import Settings
from shiwake.lib.thresholds import Floats, conformal


class Calibration(Settings):
    novelty: list[float]  # sorted
    confidence_weights: list[float]  # of a logistic model: log odds of the best score, novelty, 1
    outcomes: tuple[tuple[float, float, bool], ...] = ()  # each row's novelty, confidence and rightness

    @classmethod
    def fit(
        cls, decided: Decided, truth: NDArray[np.bool_], known: NDArray[np.bool_], multi_label: bool
    ) -> Self:
        """truth: (n, n_classes). The rows that are not known count only as mistakes in routing."""
        fitted = cls._on_known(decided.take(known), truth[known])
        right = (decided.chosen(multi_label) == truth).all(1) & known
        chances = confidence(decided, fitted.confidence_weights)
        outcomes = zip(decided.novelty.tolist(), chances.tolist(), right.tolist(), strict=True)
        return fitted.model_copy(update={"outcomes": tuple(outcomes)})

    @classmethod
    def _on_known(cls, decided: Decided, truth: NDArray[np.bool_]) -> Self:
        from sklearn.linear_model import LogisticRegression

        n = len(truth)
        if n == 0:
            return cls(novelty=[], confidence_weights=[1, 0, 0])
        right = truth[np.arange(n), decided.scores.argmax(1)]
        # Platt's soft targets: a few dozen right answers in a row do not prove certainty.
        target = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
        features = _features(decided)
        centre, spread = features.mean(0), features.std(0).clip(1e-3)
        model = LogisticRegression().fit(
            np.tile((features - centre) / spread, (2, 1)),
            np.repeat([1, 0], n),
            sample_weight=np.concatenate([target, 1 - target]),
        )
        # A better score, or a more familiar text, never lowers the confidence.
        weights = model.coef_[0].clip([0, -np.inf], [np.inf, 0]) / spread
        bias = model.intercept_[0] - weights @ centre
        return cls(novelty=np.sort(decided.novelty).tolist(), confidence_weights=[*weights, bias])

    def threshold(self, false_reject: float) -> float:
        return conformal(np.array(self.novelty), false_reject).novelty

    def highest_precision(self, false_reject: float) -> float | None:
        novelty, chance, right = self.columns()
        accepted = novelty <= self.threshold(false_reject)
        return highest_precision(chance[accepted], right[accepted])

    def columns(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Each row's novelty and confidence, and whether it was right."""
        novelty, chance, right = np.array(self.outcomes).reshape(-1, 3).T
        return novelty, chance, right > 0


def confidence(decided: Decided, weights: Sequence[float]) -> Floats:
    """The chance that the best class is right, if the text is known."""
    return np.asarray((1 + np.tanh((_features(decided) @ weights[:-1] + weights[-1]) / 2)) / 2)


def _features(decided: Decided) -> Floats:
    best = decided.scores.max(1).clip(0.02, 0.98)
    return np.stack([np.log(best / (1 - best)), decided.novelty], axis=1)
