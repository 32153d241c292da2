"""Protocols: how a data set becomes training, development and test rows, and the settings that go with it.

protocol = find_protocol("paper-b-1")
train, dev, test = protocol.split(table, seed)
config = protocol.config({"tuning": {"epochs": 5}}, method="adacos", seed=seed)
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import yaml
from pydantic import Field, ValidationError
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shiwake.lib.config import Config
from shiwake.lib.errors import UserError
from shiwake.lib.groups import group_duplicates, number_distinct
from shiwake.lib.progress import Notice, tell
from shiwake.lib.regimes import Regime
from shiwake.lib.rows import NO_ROWS, Ints, Labelled, LabelSet
from shiwake.lib.settings import Settings

TRAIN, DEV, TEST, UNUSED = range(4)
_SIDES = {"": TRAIN, "train": TRAIN, "training": TRAIN, "test": TEST}
_SIDES |= dict.fromkeys(["dev", "val", "valid", "validation"], DEV)


class Split(NamedTuple):
    train: Labelled
    dev: Labelled  # for make_plan(dev=...)
    test: Labelled  # a row of a class that train lacks is truly unknown


class Protocol(Settings):
    given_splits: Literal["preferred", "required", "ignored"] = "preferred"
    """Whether the data's own split column counts."""
    test_share: float = Field(0.2, gt=0, lt=1)
    """Of all rows, where no test rows are given."""
    folds: int | None = Field(None, ge=2)
    """Instead of test_share and dev_share: each fold in turn is halved into development and test rows."""
    dev_share: float = Field(0.2, gt=0, lt=1)
    """Of the training rows, where no development rows are given."""
    known_share: float = Field(1, gt=0, le=1)
    """Of the classes. The others occur in the test rows only."""
    regime: Regime | None = None
    """Instead of the splits and shares above: a sample of all rows."""
    settings: dict[str, Any] = Field(default_factory=dict)

    def config(self, settings: Mapping[str, Any] | None = None, **flags: Any) -> Config:
        """The protocol's settings, overridden key by key by settings and then by flags."""
        return Config.parse(merged(self.settings, settings or {}), **flags)

    def split(self, table: pa.Table, seed: int = 0) -> Split:
        """table has text and label, and may have split, and group: rows with equal values stay together.

        Under cross-validation the fold is seed % folds, and each run of that many seeds shares one shuffle.
        """
        data, cleaning = Labelled.of(table), self.config().cleaning
        cleaned = list(map(cleaning.apply, data.texts))
        usable = [i for i, label in enumerate(data.labels) if cleaned[i] and label not in (None, "")]
        if not usable:
            raise UserError(NO_ROWS)
        if data.multi_label and (self.regime or self.known_share < 1):
            raise UserError("Hiding classes needs one label a text. Use the protocol default, fixed or cv5.")

        def column(name: str) -> list[Any]:
            return table[name].take(usable).to_pylist() if name in table.column_names else [""] * len(usable)

        labels = [(label,) if isinstance(label, str) else tuple(label) for label in column("label")]
        duplicates = group_duplicates([cleaned[i] for i in usable])
        groups = _joined(duplicates, column("group"))
        if self.regime:
            sides = _sample(self.regime, labels, duplicates, groups, np.random.default_rng(seed))
        else:
            sides = self._hide_classes(self._divide(column("split"), labels, groups, seed), labels, seed)
        parts = [np.array(usable)[sides == side] for side in (TRAIN, DEV, TEST)]
        if not all(map(len, parts)):
            raise UserError(
                f"{len(set(groups)):,} different texts are too few for this protocol: they make "
                f"{' / '.join(str(len(part)) for part in parts)} training, development and test rows. "
                "Label more texts."
            )
        return Split(*(Labelled([data.texts[i] for i in p], [data.labels[i] for i in p]) for p in parts))

    def _divide(self, names: list[str | None], labels: list[LabelSet], groups: Ints, seed: int) -> Ints:
        sides = np.zeros(len(labels), dtype=np.int64)
        if self.given_splits != "ignored":
            sides[:] = [_SIDES.get((name or "").lower(), UNUSED) for name in names]
        if (sides == UNUSED).any():
            left = ", ".join(sorted({str(names[i]) for i in np.flatnonzero(sides == UNUSED)})[:10])
            message = f"Only the splits train, dev and test are used, so these are left out: {left}."
            if TRAIN not in sides:
                raise UserError(f"{message} Rename them, or use the protocol cv5.")
            tell(Notice(message))
        if TEST not in sides and self.given_splits == "required":
            raise UserError("This data has no rows in a split named test. Use the protocol default or cv5.")
        if TEST not in sides and self.folds:
            shuffle, fold = divmod(seed, self.folds)
            used = np.flatnonzero(sides != UNUSED)
            half = _deal(used, labels, groups, [1] * 2 * self.folds, np.random.default_rng(shuffle))
            sides[used] = np.select([half == 2 * fold, half == 2 * fold + 1], [DEV, TEST], TRAIN)
            return sides
        test = 0 if TEST in sides else self.test_share
        dev = 0 if DEV in sides else self.dev_share * (1 - test)
        free, rng = np.flatnonzero(sides == TRAIN), np.random.default_rng(seed)
        sides[free] = _deal(free, labels, groups, [1 - dev - test, dev, test], rng, each_class_first=True)
        return sides

    def _hide_classes(self, sides: Ints, labels: list[LabelSet], seed: int) -> Ints:
        """The draw is TEXTOIR's (Zhang et al., ACL 2021), so a seed gives the classes that it gives there."""
        if self.known_share == 1:
            return sides
        classes = sorted({labels[i][0] for i in np.flatnonzero(sides == TRAIN)})
        n = round(len(classes) * self.known_share)
        if not 1 < n < len(classes):
            raise UserError(
                f"A known share of {self.known_share} leaves {n} of {len(classes)} classes known, and the "
                "protocol needs two known and one unknown. Use another share, or data with more classes."
            )
        known = set(np.random.RandomState(seed).choice(np.array(classes, dtype=object), n, replace=False))
        return np.where([label in known for (label,) in labels] | (sides == TEST), sides, UNUSED)


@cache
def protocols() -> Mapping[str, Mapping[str, Any]]:
    return dict(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()))


def find_protocol(given: str | Mapping[str, Any] = "default") -> Protocol:
    """By name, or from its fields; those may change a named protocol, as in {like: cv5, folds: 10}."""
    fields = dict(given) if isinstance(given, Mapping) else {"like": given}
    name = str(fields.pop("like", "default"))
    if name not in protocols():
        raise UserError(f"There is no protocol {name!r}. Choose from: {', '.join(protocols())}.")
    try:
        protocol = Protocol.model_validate(merged(protocols()[name], fields))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UserError(f"Bad protocol: {'; '.join(faults)}. docs/methods.md lists the fields.") from None
    protocol.config()
    return protocol


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings, with changes winning key by key."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def _joined(duplicates: Ints, related: Sequence[object]) -> Ints:
    """Groups that hold both each row's duplicates and the rows related to it."""
    rows = [i for i, value in enumerate(related) if value not in (None, "")]
    n = len(duplicates)
    links = duplicates[rows], n + number_distinct([related[i] for i in rows])
    _, groups = connected_components(coo_array((np.ones(len(rows)), links), (2 * n, 2 * n)), directed=False)
    return np.asarray(groups[duplicates], dtype=np.int64)


def _sample(
    regime: Regime, labels: list[LabelSet], duplicates: Ints, groups: Ints, rng: np.random.Generator
) -> Ints:
    by_class = defaultdict(list)
    for i in np.unique(duplicates, return_index=True)[1]:
        by_class[labels[i][0]].append(i)
    known, unknown = regime.draw({label: np.array(rows) for label, rows in by_class.items()}, rng)
    sides = np.full(len(labels), UNUSED)
    shares = [regime.n_train, regime.n_dev, regime.n_test]
    sides[known] = _deal(known, labels, groups, shares, rng, each_class_first=True)
    sides[unknown[~np.isin(groups[unknown], groups[sides < TEST])]] = TEST
    return sides


def _deal(
    rows: Ints,
    labels: list[LabelSet],
    groups: Ints,
    shares: Sequence[float],
    rng: np.random.Generator,
    *,
    each_class_first: bool = False,
) -> Ints:
    """An index into shares for each of the rows. Class by class, a group goes to the part furthest behind.

    With each_class_first, the first part gets a group of every class.
    """
    sizes, counts = np.bincount(groups[rows]), Counter(label for i in rows for label in labels[i])
    firsts = rng.permutation(rows[np.unique(groups[rows], return_index=True)[1]])
    rarest = {i: min(((counts[label], label) for label in labels[i]), default=(0, "")) for i in firsts}
    weights, behind = np.divide(shares, sum(shares)), np.where(shares, 0, -np.inf)
    parts, last = np.zeros(len(sizes), dtype=np.int64), None
    for i in sorted(firsts, key=rarest.__getitem__):
        behind += weights * sizes[groups[i]]
        part = 0 if each_class_first and rarest[i] != last else behind.argmax()
        behind[part] -= sizes[groups[i]]
        parts[groups[i]], last = part, rarest[i]
    return parts[groups[rows]]
