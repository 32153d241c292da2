"""Decides which labelled rows are fitted and which are held out to set the threshold."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from shiwake.lib.errors import UserError
from shiwake.lib.groups import group_duplicates, number_distinct
from shiwake.lib.progress import Notice, tell
from shiwake.lib.rows import FIT, HELD_OUT, PICKED, TRAFFIC, Ints, LabelSet, Rows
from shiwake.lib.thresholds import least_rate, rows_needed

SHARE, LARGEST_SHARE, ENOUGH_GROUPS = 0.2, 1 / 3, 2000
_TEMPLATE = 10  # a group this many times the usual size is too much of its class to be kept from training


def give_roles(
    texts: list[str],
    cleaned: Sequence[str],
    labels: list[LabelSet],
    *,
    n_dev: int,
    stored: Mapping[str, str],
    false_reject: float,
    seed: int,
) -> Rows:
    """The last n_dev rows are held out, and a text in stored keeps its role. Their groups follow them."""
    needed = rows_needed(false_reject)
    reviewed = {text: stored[text] for text in texts if stored.get(text) in (PICKED, TRAFFIC)}
    for is_exact in False, True:
        groups = number_distinct(cleaned) if is_exact else group_duplicates(cleaned)
        undealt = Rows(texts, labels, np.zeros(len(texts), bool), groups, reviewed)
        rows = _split(undealt, n_dev, stored, needed, seed)
        n_scores = len(rows.for_calibration()) + len(for_cross_fitting(rows, needed))
        if n_scores >= needed:
            if is_exact:
                tell(Notice("These texts follow a few templates, so any other wording will look unknown."))
            return rows
    remedy = f", or train with --false-reject {least_rate(n_scores)} or more" if n_scores else ""
    raise UserError(
        f"A false-reject rate of {false_reject} takes at least {needed} different texts in classes of two "
        f"or more, and there are {n_scores}. Label more texts{remedy}."
    )


def for_cross_fitting(rows: Rows, needed: int) -> Ints:
    """Fitted rows to score with models trained without them; none if enough rows are held out."""
    if len(rows.for_calibration()) >= needed:
        return np.zeros(0, dtype=np.int64)
    candidates = rows.one_a_group(~rows.held_out)
    sizes = Counter(label for i in candidates for label in rows.labels[i])
    # Without its only example a class is unknown, so that row's score says nothing about known texts.
    return candidates[[all(sizes[label] > 1 for label in rows.labels[i]) for i in candidates]]


def spread_by_class(rows: Rows, positions: Ints, rng: np.random.Generator) -> Ints:
    """Shuffled within each class and the classes end to end, so that every n-th row is a fair sample."""
    sizes = Counter(label for labels in rows.labels for label in labels)
    shuffled = rng.permutation(positions)
    rarest = [min(rows.labels[i], key=sizes.__getitem__, default=None) for i in shuffled]
    return shuffled[np.argsort(number_distinct(rarest), kind="stable")]


def set_aside(rows: Rows, among: NDArray[np.bool_], share: float, seed: int) -> NDArray[np.bool_]:
    """That share of the groups among those rows, by class, leaving each class a fitted row."""
    rng = np.random.default_rng(seed)
    firsts = spread_by_class(rows, rows.one_a_group(among), rng)
    taken = np.diff(np.floor(np.arange(len(firsts) + 1) * share + rng.random())) > 0
    chosen = among & np.isin(rows.groups, rows.groups[firsts[taken]])
    fitted = set(replace(rows, held_out=rows.held_out | chosen).classes)
    for i in np.flatnonzero(chosen):
        if not fitted.issuperset(rows.labels[i]):
            chosen[rows.groups == rows.groups[i]] = False
            fitted.update(rows.labels[i])
    return chosen


def _split(rows: Rows, n_dev: int, stored: Mapping[str, str], needed: int, seed: int) -> Rows:
    def with_group(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.isin(rows.groups, rows.groups[marked])

    was_fit, was_held, is_picked = (
        np.array([stored.get(text) == role for text in rows.texts]) for role in (FIT, HELD_OUT, PICKED)
    )
    never_fitted = rows.traffic() | rows.of_no_class()
    is_dev = np.arange(len(rows.texts)) >= len(rows.texts) - n_dev
    sizes = np.bincount(rows.groups)
    usual = min(SHARE, ENOUGH_GROUPS / len(sizes))
    # Rows that were all fitted, under --dev or by cross-fitting, were never dealt roles. Were they bound to
    # that, the threshold would be set on the newer rows alone.
    if len(set(rows.groups[was_held & ~is_dev & ~never_fitted])) < usual / 2 * len(set(rows.groups[was_fit])):
        was_fit[:] = False
    was_fit |= is_picked & ~never_fitted
    was_held |= rows.traffic()
    held = with_group(is_dev) | was_held | (with_group(was_held) & ~with_group(was_fit)) | never_fitted
    # A class must not vanish because all its training rows are, or resemble, held-out ones.
    fitted = set(replace(rows, held_out=held).classes)
    held &= is_dev | never_fitted | np.array([fitted.issuperset(labels) for labels in rows.labels])
    rows = replace(rows, held_out=held)

    is_free = ~with_group(was_fit | held) & (sizes[rows.groups] <= _TEMPLATE * np.median(sizes))
    n_free, missing = len(set(rows.groups[is_free])), needed - len(rows.for_calibration())
    if n_free == 0 or (n_dev and missing <= 0):
        return rows
    for share in usual, (math.ceil(missing * 1.05) + 1) / n_free, LARGEST_SHARE:
        if usual <= share <= LARGEST_SHARE:
            more = replace(rows, held_out=held | set_aside(rows, is_free, share, seed))
            if len(more.for_calibration()) >= needed:
                return more
    return rows
