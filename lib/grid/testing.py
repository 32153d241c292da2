"""A cell's model on its test rows: the figures, and what the pictures need."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from shiwake.lib.metrics import Evaluation, Flags, Judged, measure
from shiwake.lib.model import Model
from shiwake.lib.rows import Labelled, LabelSet
from shiwake.lib.sorter import Sorter
from shiwake.lib.thresholds import Floats


class Tested(NamedTuple):
    evaluation: Evaluation
    threshold: float  # infinite if nothing is rejected
    novelty: Floats
    confidence: Floats
    is_unknown: Flags
    is_right: Flags  # rejection aside
    confusions: list[tuple[LabelSet, LabelSet, int]]  # true, given, accepted rows; the commonest first


def put_to_test(model: Model, rows: Labelled) -> Tested:
    texts, _, labels = rows.usable(model.config.cleaning)
    sorter = Sorter(model)
    scored, threshold = sorter.score(texts), sorter.threshold.novelty
    judged, classes = Judged.of(model.classes, labels, scored), model.classes
    wrong = np.flatnonzero(~judged.right & (judged.novelty <= threshold))
    pairs = Counter((labels[i], tuple(classes[j] for j in np.flatnonzero(judged.chosen[i]))) for i in wrong)
    return Tested(
        measure(classes, judged, threshold, multi_label=model.multi_label),
        threshold,
        judged.novelty,
        judged.confidence,
        judged.is_unknown,
        judged.right,
        [(*pair, n) for pair, n in pairs.most_common()],
    )
