"""Labelled texts with their roles, as training takes them and a saved model keeps them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.errors import UserError

NO_ROWS = "No row has both a text and a label. Check that --text and --label name the right columns."
FIT, HELD_OUT = "fit", "held_out"
PICKED = "picked"  # chosen for being odd or doubtful, and so never held out
TRAFFIC = "traffic"  # drawn at random from real traffic, and so held out
NO_CLASS = "(none of these)"  # the label of a text that belongs to no class
LabelSet = tuple[str, ...]  # sorted; of length 1 unless the data is multi-label
Ints = NDArray[np.int64]


def as_matrix(sets: Sequence[Sequence[str]], classes: Sequence[str]) -> NDArray[np.bool_]:
    """(len(sets), len(classes)). A label that is no class leaves no mark."""
    column = {label: i for i, label in enumerate(classes)}
    matrix = np.zeros((len(sets), len(classes)), dtype=bool)
    for row, members in zip(matrix, sets, strict=True):
        row[[column[label] for label in members if label in column]] = True
    return matrix


def as_texts(values: Iterable[object]) -> pa.Array:
    """From a list, array, Series or one-column table, or one string. Missing values become null."""
    import pandas as pd

    if isinstance(values, pd.DataFrame) and "text" in values:
        values = values["text"]
    array = np.asarray(
        values if hasattr(values, "shape") else [values] if isinstance(values, str) else [*values], object
    )
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise UserError(f"Expected one text a row, or a column named text, but got the shape {array.shape}.")
    flat = array.ravel()
    texts = (str(value).encode(errors="replace") for value in flat)
    return pa.array(list(texts), pa.string(), mask=pd.isna(flat))


class Labelled(NamedTuple):
    """A label is a string, a list (multi-label; empty when none applies) or None (not labelled)."""

    texts: Sequence[str | None] = ()
    labels: Sequence[str | Sequence[str] | None] = ()

    @classmethod
    def of(cls, table: pa.Table) -> "Labelled":
        """From rows as the reader gives them. A damaged record counts as having no text."""
        texts = (
            pc.if_else(table["invalid"], None, table["text"])
            if "invalid" in table.column_names
            else table["text"]
        )
        return cls(texts.to_pylist(), table["label"].to_pylist())

    @property
    def multi_label(self) -> bool:
        return not all(label is None or isinstance(label, str) for label in self.labels)

    def usable(
        self, cleaning: Cleaning, unknown_label: str | None = None
    ) -> tuple[list[str], list[str], list[LabelSet]]:
        """The texts, their cleaned forms and their labels, for the rows that have all three."""
        texts, cleaned, sets = [], [], []
        for text, label in zip(self.texts, self.labels, strict=True):
            if text and label is not None and label != "" and (clean := cleaning.apply(text)):
                texts.append(text)
                cleaned.append(clean)
                given = {label} if isinstance(label, str) else set(label)
                classes = tuple(sorted(given.difference([NO_CLASS, unknown_label])))
                sets.append(classes or (NO_CLASS,) * bool(given))
        return texts, cleaned, sets


@dataclass(frozen=True)
class Rows:
    texts: list[str]  # as they came
    labels: list[LabelSet]
    held_out: NDArray[np.bool_]
    groups: Ints  # equal for duplicates and near duplicates
    reviewed: Mapping[str, str] = field(default_factory=dict)  # roles from review, add or calibrate

    @property
    def classes(self) -> list[str]:
        """Sorted. A label that only held-out rows have is no class: those rows are examples of unknown."""
        return sorted({label for i in np.flatnonzero(~self.held_out) for label in self.labels[i]})

    @property
    def roles(self) -> dict[str, str]:
        pairs = zip(self.texts, self.held_out, strict=True)
        return {text: self.reviewed.get(text, HELD_OUT if held else FIT) for text, held in pairs}

    def cleaned(self, positions: Ints, cleaning: Cleaning) -> list[str]:
        return [cleaning.apply(self.texts[i]) for i in positions]

    def class_sizes(self) -> dict[str, int]:
        """The fitted rows of each class, in the order of the classes."""
        sizes = Counter(label for i in np.flatnonzero(~self.held_out) for label in self.labels[i])
        return dict(sorted(sizes.items()))

    def traffic(self) -> NDArray[np.bool_]:
        return np.array([self.reviewed.get(text) == TRAFFIC for text in self.texts], dtype=bool)

    def of_no_class(self) -> NDArray[np.bool_]:
        """They are never fitted, whatever their role."""
        return np.array([labels == (NO_CLASS,) for labels in self.labels], dtype=bool)

    def known(self) -> NDArray[np.bool_]:
        classes = set(self.classes)
        return np.array([not labels or not classes.isdisjoint(labels) for labels in self.labels], dtype=bool)

    def one_a_group(self, among: NDArray[np.bool_]) -> Ints:
        """Copies of one text are one observation, however many there are."""
        positions = np.flatnonzero(among)
        return np.sort(positions[np.unique(self.groups[positions], return_index=True)[1]])

    def unseen(self) -> NDArray[np.bool_]:
        """The held-out rows that resemble no fitted row."""
        return ~np.isin(self.groups, self.groups[~self.held_out])

    def for_calibration(self) -> Ints:
        return self.one_a_group(self.known() & self.unseen())

    def for_judging(self) -> Ints:
        """Those for calibration, and the unknown texts of real traffic, which show how common such are."""
        return np.union1d(self.for_calibration(), self.one_a_group(self.traffic() & ~self.known()))

    def unknown_examples(self) -> Ints:
        return self.one_a_group((self.of_no_class() | self.traffic()) & ~self.known() & self.unseen())

    def save(self, path: Path) -> None:
        table = {
            "text": pa.array(self.texts, pa.large_string()),
            "labels": pa.array(self.labels, pa.list_(pa.string())),
            "role": pa.array([HELD_OUT if held else FIT for held in self.held_out]),
            "reviewed": pa.array([self.reviewed.get(text) for text in self.texts], pa.string()),
            "group": pa.array(self.groups),
        }
        pq.write_table(pa.table(table), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = pq.ParquetFile(path).read().to_pydict()
        held_out = np.array(stored["role"]) == HELD_OUT
        reviewed = {text: role for text, role in zip(stored["text"], stored["reviewed"], strict=True) if role}
        labels = list(map(tuple, stored["labels"]))
        return cls(stored["text"], labels, held_out, np.array(stored["group"]), reviewed)
