"""Scores labelled texts with a model and measures the outcome."""

from collections.abc import Sequence

import pyarrow as pa

from shiwake.lib.errors import UserError
from shiwake.lib.metrics import Evaluation, Judged, measure
from shiwake.lib.model import Model
from shiwake.lib.routing import USUAL_PRECISION
from shiwake.lib.rows import NO_ROWS, Labelled, LabelSet
from shiwake.lib.sorter import Sorter


def judge(model: Model, texts: Sequence[str], labels: Sequence[LabelSet]) -> Judged:
    cleaned = [model.config.cleaning.apply(text) for text in texts]
    return Judged.of(model.classes, labels, model.for_judging().score(cleaned))


def evaluate(
    model: Model,
    data: Labelled,
    false_reject: float | None = None,
    threshold: str | float | None = None,
    precision: float = USUAL_PRECISION,
) -> Evaluation:
    texts, _, labels = data.usable(model.config.cleaning, model.config.unknown_label)
    if not texts:
        raise UserError(NO_ROWS)
    if not model.multi_label and any(len(members) != 1 for members in labels):
        raise UserError("This model gives one label a text, and the data is multi-label. Train on such data.")
    sorter = Sorter(model.for_judging(), false_reject, threshold, lambda: [pa.table({"text": texts})])
    return measure(
        model.classes,
        Judged.of(model.classes, labels, sorter.score(texts)),
        sorter.threshold.novelty,
        multi_label=model.multi_label,
        n_skipped=len(data.texts) - len(texts),
        precision=precision,
    )
