"""How well a model sorts labelled texts. A figure that is undefined is None."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shiwake.lib.routing import USUAL_PRECISION, Routing, highest_precision, measure_routing
from shiwake.lib.rows import LabelSet, as_matrix
from shiwake.lib.settings import Settings
from shiwake.lib.thresholds import Floats

Flags = NDArray[np.bool_]


class ClassFigures(Settings):
    label: str
    n_rows: int
    precision: float | None
    recall: float | None
    f1: float | None


class Evaluation(Settings):
    n_known: int
    n_unknown: int
    n_skipped: int
    n_fitted: int = 0  # rows that the model was trained on, which flatter it
    accuracy: float
    macro_f1: float | None
    micro_f1: float | None
    known_accuracy: float | None
    known_macro_f1: float | None
    known_micro_f1: float | None
    exact_match: float | None
    auroc: float | None
    oracle_accuracy: float
    false_reject_rate: float | None
    unknown_recall: float | None
    calibration_error: float | None
    routing: Routing
    highest_precision: float | None
    classes: list[ClassFigures]


class Judged(NamedTuple):
    """Labelled texts beside a model's answers, rejection aside."""

    truth: Flags  # (n, n_classes)
    is_unknown: Flags  # (n,): labelled, but with none of the model's classes
    chosen: Flags  # (n, n_classes)
    novelty: Floats
    confidence: Floats

    @classmethod
    def of(cls, classes: Sequence[str], labels: Sequence[LabelSet], scored: pa.Table) -> "Judged":
        """scored: rows of Scorer.score."""
        multi_label = "labels" in scored.column_names
        given = (
            scored["labels"].to_pylist()
            if multi_label
            else [[x] for x in scored["nearest_label"].to_pylist()]
        )
        truth, chosen = as_matrix(labels, classes), as_matrix(given, classes)
        is_unknown = np.array([bool(members) for members in labels]) & ~truth.any(1)
        return cls(truth, is_unknown, chosen, scored["novelty"].to_numpy(), scored["confidence"].to_numpy())

    @property
    def right(self) -> Flags:
        return np.asarray((self.truth == self.chosen).all(1) & ~self.is_unknown)


def measure(
    classes: Sequence[str],
    judged: Judged,
    threshold: float,
    *,
    multi_label: bool,
    n_skipped: int = 0,
    precision: float = USUAL_PRECISION,
) -> Evaluation:
    truth, is_unknown, chosen, novelty, confidence = judged
    rejected, known = novelty > threshold, ~is_unknown
    accepted = chosen & ~rejected[:, None]
    macro_f1, micro_f1 = _f1(np.column_stack([truth, is_unknown]), np.column_stack([accepted, rejected]))
    known_macro_f1, known_micro_f1 = _f1(truth[known], chosen[known])
    return Evaluation(
        n_known=int(known.sum()),
        n_unknown=int(is_unknown.sum()),
        n_skipped=n_skipped,
        accuracy=float(np.where(rejected, is_unknown, judged.right).mean()),
        macro_f1=macro_f1,
        micro_f1=micro_f1,
        known_accuracy=_mean(judged.right[known]),
        known_macro_f1=known_macro_f1,
        known_micro_f1=known_micro_f1,
        exact_match=_mean(judged.right[known]) if multi_label else None,
        auroc=_mean(outranked(novelty[is_unknown], novelty[known])) if known.any() else None,
        oracle_accuracy=_oracle_accuracy(judged),
        false_reject_rate=_mean(rejected[known]),
        unknown_recall=_mean(rejected[is_unknown]),
        calibration_error=None if multi_label else _calibration_error(confidence[known], judged.right[known]),
        routing=measure_routing(confidence, judged.right, ~rejected, precision),
        highest_precision=highest_precision(confidence[~rejected], judged.right[~rejected]),
        classes=class_figures(classes, truth, accepted),
    )


def class_figures(classes: Sequence[str], truth: Flags, given: Flags) -> list[ClassFigures]:
    return [
        ClassFigures(
            label=label,
            n_rows=n_true,
            precision=hits / n_given if n_given and n_true else None,
            recall=hits / n_true if n_true else None,
            f1=2 * hits / (n_true + n_given) if n_true else None,
        )
        for label, hits, n_true, n_given in zip(
            classes,
            (truth & given).sum(0).tolist(),
            truth.sum(0).tolist(),
            given.sum(0).tolist(),
            strict=True,
        )
    ]


def outranked(scores: Floats, others: Floats) -> Floats:
    """For each score the share of others below it, a tie counting half. Its mean is the AUROC."""
    others = np.sort(others)
    return np.asarray(others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (
        2 * len(others)
    )


def _oracle_accuracy(judged: Judged) -> float:
    """Paper B's accuracy: at the threshold that is best for these very rows."""
    order = np.argsort(judged.novelty)
    gain = np.append(0, np.cumsum(judged.right[order].astype(int) - judged.is_unknown[order]))
    can_cut = np.concatenate([[True], np.diff(judged.novelty[order]) > 0, [True]])
    return float((judged.is_unknown.sum() + gain[can_cut].max()) / len(order))


def _calibration_error(confidence: Floats, right: Flags) -> float | None:
    """Expected, over ten bins of equal width."""
    gaps = np.bincount((confidence * 10).astype(int).clip(max=9), confidence - right)
    return float(np.abs(gaps).sum() / len(right)) if len(right) else None


def _f1(truth: Flags, given: Flags) -> tuple[float | None, float | None]:
    """Macro and micro, over the columns that are ever true or given."""
    hits, sizes = (truth & given).sum(0), truth.sum(0) + given.sum(0)
    if not sizes.any():
        return None, None
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])), float(2 * hits.sum() / sizes.sum())


def _mean(values: Flags | Floats) -> float | None:
    return float(values.mean()) if len(values) else None
