"""Scores labelled texts with a model and measures the outcome."""

from collections.abc import Sequence

import pyarrow as pa

from shiwake.lib.metrics import Evaluation, Judged, measure
from shiwake.lib.model import Model
from shiwake.lib.routing import USUAL_PRECISION
from shiwake.lib.rows import Labelled, LabelSet
from shiwake.lib.scorer import Scorer
from shiwake.lib.sorter import Sorter


def judge(model: Model, texts: Sequence[str], labels: Sequence[LabelSet]) -> Judged:
    cleaned = [model.config.cleaning.apply(text) for text in texts]
    return Judged.of(model.classes, labels, Scorer(model.for_judging()).score(cleaned))


def evaluate(
    model: Model,
    data: Labelled,
    false_reject: float | None = None,
    threshold: str | float | None = None,
    precision: float = USUAL_PRECISION,
) -> Evaluation:
    texts, cleaned, labels = model.usable(data)
    fitted = model.fitted_texts()
    sorter = Sorter(model.for_judging(), false_reject, threshold, lambda: [pa.table({"text": texts})])
    return measure(
        model.classes,
        Judged.of(model.classes, labels, sorter.score(texts)),
        sorter.threshold.novelty,
        multi_label=model.multi_label,
        n_skipped=len(data.texts) - len(texts),
        precision=precision,
    ).model_copy(update={"n_fitted": sum(text in fitted for text in cleaned)})
