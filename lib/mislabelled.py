"""Rows whose label the other rows speak against."""

from collections.abc import Sequence

import numpy as np

from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.progress import Advance, tell
from shiwake.lib.rows import Ints

LEAST_ODDS = 10  # of another label against a row's own
_N_FOLDS = 5


def find_mislabelled(vectors: Vectors, labels: Sequence[str], groups: Ints) -> list[tuple[int, str]]:
    """Their positions, the likeliest first, each with the label that it resembles.

    Each row is judged by a linear model fitted without it and its duplicates, which share its group. A row
    is not judged if that leaves its class fewer than two texts.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    classes, label_ids = np.unique(np.array(labels, object), return_inverse=True)
    directions = normalize(vectors)
    centred = normalize(directions - directions.mean(0))
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _N_FOLDS
    firsts = np.unique(np.stack([groups, label_ids]), axis=1, return_index=True)[1]
    odds, best = np.zeros(len(labels)), label_ids.copy()
    for fold in range(_N_FOLDS):
        tell(Advance("Comparing labels", fold, _N_FOLDS))
        fitted = firsts[folds[firsts] != fold]
        sizes = np.bincount(label_ids[fitted], minlength=len(classes))
        fitted, judged = fitted[sizes[label_ids[fitted]] > 1], (folds == fold) & (sizes[label_ids] > 1)
        if judged.any() and (sizes > 1).sum() > 1:
            model = LogisticRegression(alpha=0.1, class_weight="balanced").fit(
                centred[fitted], label_ids[fitted]
            )
            chances = model.predict_proba(centred[judged]).clip(1e-12)
            own = chances[np.arange(len(chances)), model.classes_.searchsorted(label_ids[judged])]
            odds[judged], best[judged] = chances.max(1) / own, model.classes_[chances.argmax(1)]
    tell(Advance("Comparing labels", _N_FOLDS, _N_FOLDS))
    return [(int(i), classes[best[i]]) for i in np.argsort(-odds, kind="stable") if odds[i] >= LEAST_ODDS]
