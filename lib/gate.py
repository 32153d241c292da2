"""Decides whether a new version may replace the champion."""

import math
from typing import NamedTuple

import numpy as np

from shiwake.lib.evaluation import judge
from shiwake.lib.groups import group_duplicates, number_distinct
from shiwake.lib.metrics import Flags, Judged, outranked
from shiwake.lib.model import Model
from shiwake.lib.rows import TRAFFIC, LabelSet, Rows
from shiwake.lib.thresholds import rows_needed

MARGIN = 0.01
FEWEST_ROWS, FEWEST_UNKNOWN_ROWS = 30, 10
_FEWEST_CLASS_ROWS = 8
# One-sided, 80%. At 90%, 500 rows let one version in six through that is five points worse, if the two
# differ on as many rows as models tuned on small files do.
_Z = 0.8416
_LARGE_DROP = 0.1  # rows that cannot rule out a drop this large are too few to tell


class Verdict(NamedTuple):
    passed: bool
    reason: str


class Change(NamedTuple):
    """A paired comparison of one figure."""

    name: str
    n_rows: int
    before: float
    after: float
    standard_error: float

    def bound(self, z: float) -> float:
        return self.after - self.before + z * self.standard_error

    def __str__(self) -> str:
        return f"{self.name} went from {self.before:.1%} to {self.after:.1%} on {self.n_rows} rows"


def compare(champion: Model, challenger: Model) -> Verdict:
    if champion.multi_label != challenger.multi_label:
        return Verdict(False, "one of the two is multi-label and the other is not")
    if lost := sorted(set(champion.classes) - set(challenger.classes)):
        return Verdict(False, f"it lacks {len(lost)} of the champion's classes: {', '.join(lost[:10])}")
    had_sample, has_sample = (model.manifest.summary.n_traffic for model in (champion, challenger))
    if challenger.config.on_traffic and had_sample and not has_sample:
        return Verdict(False, "it lacks the sample of real traffic that the champion was calibrated on")
    texts, labels, is_old = _yardstick(champion, challenger)
    if not texts:
        return Verdict(False, "there are too few rows to tell: none that neither version fitted")
    before, after = judge(champion, texts, labels), judge(challenger, texts, labels)
    # Judged on the champion's classes alone, so that gains on a new class cannot hide losses on old ones.
    if challenger.multi_label:
        columns = np.isin(challenger.classes, champion.classes)
        after = after._replace(truth=after.truth[:, columns], chosen=after.chosen[:, columns])
    is_traffic = np.array([challenger.rows.reviewed.get(text) == TRAFFIC for text in texts])
    verdict = weigh(before, after, is_old, is_traffic)
    if verdict.passed and (silenced := _silenced(champion, before, challenger, after)):
        return Verdict(
            False, f"it rejects most texts of {', '.join(silenced[:10])}, which the champion accepts"
        )
    return verdict


def weigh(before: Judged, after: Judged, is_old: Flags, is_traffic: Flags | bool = False) -> Verdict:
    """is_old marks the rows whose labels the champion stored, and is_traffic those drawn at random."""
    known, unknown = ~before.is_unknown, after.is_unknown
    # The old rows are also weighed alone: damaged new labels would favour the version that learned them.
    is_new = before.is_unknown & ~unknown
    overall = "accuracy on the champion's classes" if is_new.any() else "accuracy"
    subsets = {overall: known, "accuracy on the champion's held-out rows": known & is_old}
    changes = [
        _paired(name, before.right[rows], after.right[rows])
        for name, rows in subsets.items()
        if rows.sum() > 1
    ]
    # A new class takes some texts from its neighbours. Only real traffic can show that it is worth them.
    if (is_traffic & is_new).any() and (sample := is_traffic & ~unknown).sum() >= FEWEST_ROWS:
        gain = _paired(
            "accuracy on real traffic, new classes and all,", before.right[sample], after.right[sample]
        )
        changes = [gain] if gain.bound(-_Z) > 0 else changes
    if unknown.sum() >= FEWEST_UNKNOWN_ROWS and known.sum() > 1:
        # DeLong's test: the variance has one part from the unknown rows and one from the known.
        first, second = (
            _paired(
                "AUROC", *(outranked(side.novelty[these], side.novelty[those]) for side in (before, after))
            )
            for these, those in ((unknown, known), (known, unknown))
        )
        error = math.hypot(first.standard_error, second.standard_error)
        changes.append(first._replace(n_rows=first.n_rows + second.n_rows, standard_error=error))
    for change in changes:
        if change.bound(_Z) < -MARGIN:
            return Verdict(False, f"it is measurably worse: {change} that neither version fitted")
    if known.sum() < FEWEST_ROWS or changes[0].bound(-1.28) < -_LARGE_DROP:
        return Verdict(False, f"there are too few rows to tell: {known.sum()} that neither version fitted")
    return Verdict(True, f"{changes[0]} that neither version fitted")


def _silenced(champion: Model, before: Judged, challenger: Model, after: Judged) -> list[str]:
    """As happens to a class whose texts are taken for examples of unknown. Accuracy does not show it."""
    rate, sizes = min(champion.config.false_reject, challenger.config.false_reject), before.truth.sum(0)
    if min(len(champion.held_out), len(challenger.held_out)) < rows_needed(rate):
        return []
    was, now = (
        before.truth[side.novelty <= model.calibration.threshold(rate)].sum(0) / sizes.clip(1)
        for model, side in ((champion, before), (challenger, after))
    )
    return [champion.classes[i] for i in np.flatnonzero((sizes >= _FEWEST_CLASS_ROWS) & (was - now > 0.6))]


def _paired(name: str, before: np.ndarray, after: np.ndarray) -> Change:
    error = float(np.std(after.astype(float) - before, ddof=1)) / math.sqrt(len(before))
    return Change(name, len(before), float(before.mean()), float(after.mean()), error)


def _yardstick(champion: Model, challenger: Model) -> tuple[list[str], list[LabelSet], Flags]:
    """One row of each group that neither fitted, the champion's own where it has one."""
    old, new = champion.rows, challenger.rows
    texts, labels = old.texts + new.texts, old.labels + new.labels
    cleaned = [champion.config.cleaning.apply(text) for text in texts]
    held_out = np.concatenate([old.held_out, new.held_out])
    for grouping in group_duplicates, number_distinct:  # exact copies only, if all follow a few templates
        both = Rows(texts, labels, held_out, grouping(cleaned))
        unseen = both.one_a_group(both.unseen())
        if len(unseen) >= FEWEST_ROWS or len(set(both.groups)) >= len(set(old.groups)) / 2:
            break
    return [texts[i] for i in unseen], [labels[i] for i in unseen], unseen < len(old.texts)
