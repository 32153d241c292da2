"""A model's rows with further labelled texts: new ones join them, and those it has take their new label."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shiwake.lib.groups import group_duplicates, number_distinct
from shiwake.lib.model import Model
from shiwake.lib.roles import set_aside
from shiwake.lib.rows import HELD_OUT, NO_CLASS, PICKED, TRAFFIC, Labelled, LabelSet, Rows
from shiwake.lib.tables.columns import fold

_ENOUGH_TO_SPARE = 25  # new texts of a class, from which some are held out


def with_rows(base: Model, data: Labelled, roles: Mapping[str, str]) -> Rows:
    """The base's rows come first. Every text that is new or changed has its role in `reviewed`."""
    old, n_old = base.rows, len(base.rows.texts)
    texts, cleaned, labels = _usable(base, data)
    old_cleaned, given = list(map(base.config.cleaning.apply, old.texts)), defaultdict(list)
    for text, members in zip(cleaned, labels, strict=True):
        given[text].append(members)
    corrected = [
        given[text][-1] if text in given and was not in given[text] else was
        for text, was in zip(old_cleaned, old.labels, strict=True)
    ]
    had = set(old_cleaned)
    new = [i for i, text in enumerate(cleaned) if text not in had]
    groups = group_duplicates(both := old_cleaned + [cleaned[i] for i in new])
    if len(set(groups[:n_old])) < len(set(old.groups)) / 2:  # the model's texts follow a few templates
        groups = number_distinct(both)
    texts, labels = old.texts + [texts[i] for i in new], corrected + [labels[i] for i in new]

    is_new = np.arange(len(texts)) >= n_old
    is_changed = is_new | np.append(
        [a != b for a, b in zip(corrected, old.labels, strict=True)], is_new[n_old:]
    )
    held = np.append(old.held_out, np.zeros(len(new), bool))
    is_traffic = np.array([TRAFFIC in (roles.get(t), old.reviewed.get(t)) for t in texts]) & (held | is_new)
    rows = Rows(texts, labels, held | is_traffic, groups)
    # A row that was given the name of a new class is wanted as its example, though it was held out so far.
    old_classes = set(base.classes)
    is_example = is_changed & ~is_traffic & [not old_classes.issuperset(each) for each in labels]
    rows = replace(rows, held_out=(rows.held_out & ~is_example) | rows.of_no_class())

    # The same share as of the old classes, or the threshold would be set on the new rows alone.
    share = 0 if base.manifest.summary.n_cross_fitted else (old.held_out & ~old.traffic())[old.known()].mean()
    sizes = Counter(labels[n_old:])
    can_spare = [
        sizes[each] >= _ENOUGH_TO_SPARE and roles.get(t) != PICKED
        for t, each in zip(texts, labels, strict=True)
    ]
    among = ~rows.held_out & ~np.isin(groups, groups[:n_old]) & can_spare
    held = rows.held_out | set_aside(rows, among, share, base.config.seed)
    reviewed = {
        texts[i]: TRAFFIC if is_traffic[i] else HELD_OUT if held[i] else PICKED
        for i in np.flatnonzero(is_changed | is_traffic)
    }
    return replace(rows, held_out=held, reviewed=dict(old.reviewed) | reviewed)


def _usable(base: Model, data: Labelled) -> tuple[list[str], list[str], list[LabelSet]]:
    """A class typed in another case, width or spacing is that class."""
    texts, cleaned, labels = base.usable(data)
    spelling = {fold(name): name for name in [NO_CLASS, *base.classes]}
    names = {x: x if x in base.classes else spelling.get(fold(x), x) for each in set(labels) for x in each}
    return texts, cleaned, [tuple(sorted({names[x] for x in each})) for each in labels]
