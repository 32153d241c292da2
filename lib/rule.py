"""The decision rule: from a vector to a score for each class and a novelty."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from shiwake.lib.config import Decision
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.index import Index, Lists
from shiwake.lib.rows import Ints, LabelSet, as_matrix
from shiwake.lib.thresholds import Floats

_SPARE = 10  # neighbours fetched beyond k, so that copies of one text are cut off in a fixed order
_TINY = 1e-300


class Targets(NamedTuple):
    """Labels as numbers. With one label a text, the sets are the classes themselves."""

    set_ids: Ints  # (n,), each row's label set
    sets: NDArray[np.bool_]  # (n_sets, n_classes)
    multi_label: bool

    @classmethod
    def of(cls, labels: Sequence[LabelSet], classes: Sequence[str], multi_label: bool) -> "Targets":
        known = [] if multi_label else [(label,) for label in classes]
        ids = {members: i for i, members in enumerate(dict.fromkeys([*known, *labels]))}
        return cls(np.array([ids[members] for members in labels]), as_matrix(list(ids), classes), multi_label)

    def take(self, positions: Ints) -> "Targets":
        return self._replace(set_ids=self.set_ids[positions])


class Decided(NamedTuple):
    scores: Floats  # (n, n_classes) from 0 to 1; a row sums to 1 unless multi-label
    novelty: Floats  # (n,), higher is stranger

    def chosen(self, multi_label: bool) -> NDArray[np.bool_]:
        """(n, n_classes): the labels given, rejection aside."""
        if multi_label:
            return self.scores > 0.5
        return np.asarray(np.arange(self.scores.shape[1]) == self.scores.argmax(1)[:, None])


class Rule:
    """Paper B's vote and mean distance; or, given a linear head, its probabilities."""

    def __init__(
        self,
        vectors: Vectors,
        rows: Ints,
        targets: Targets,
        head: Vectors | None,
        options: Decision,
        lists: Lists | None = None,
    ) -> None:
        """vectors: (n, dim), unit length, of those rows. head: (dim + 1, n_classes), the bias last."""
        self.rows = rows
        self.index, self.targets, self.head, self.options = Index(vectors, lists), targets, head, options
        self._set_sizes = np.bincount(targets.set_ids)

    def decide(self, vectors: Vectors) -> Decided:
        if self.head is None:
            return self._vote(vectors)
        logits = vectors.astype(np.float64) @ self.head[:-1] + self.head[-1]
        if self.targets.multi_label:
            return Decided((1 + np.tanh(logits / 2)) / 2, self._vote(vectors).novelty)
        scores = np.exp(logits - logits.max(1, keepdims=True))
        scores /= scores.sum(1, keepdims=True)
        if self.options.novelty == "distance":
            return Decided(scores, self._vote(vectors).novelty)
        # As log odds, which rank alike and keep apart the many probabilities that are all but 1.
        ranked = np.sort(scores, axis=1)
        second = ranked[:, -2] if self.options.novelty == "margin" else 0
        sure, unsure = ranked[:, -1] - second, ranked[:, :-1].sum(1) + second
        return Decided(scores, np.log(unsure.clip(_TINY)) - np.log(sure.clip(_TINY)))

    def _vote(self, vectors: Vectors) -> Decided:
        distances, positions = self.index.search(vectors, self.options.k + _SPARE)
        distances, sets = distances[:, : self.options.k], self.targets.set_ids[positions[:, : self.options.k]]
        rank = np.arange(sets.shape[1])
        if self.targets.multi_label:
            k = np.full(len(sets), len(rank))
        elif self.options.k_limit == "smallest_class":
            k = np.full(len(sets), self._set_sizes[self._set_sizes > 0].min())
        else:  # a class with fewer than k texts can then still win, and shrinks k near itself only
            k = self._set_sizes[sets[:, 0]]
        counted = rank < k[:, None]
        votes = counted * (1 + 1e-4 * 0.5**rank)  # a tie goes to the class with the nearest text
        votes /= votes.sum(1, keepdims=True)
        scores = np.zeros((len(sets), self.targets.sets.shape[1]))
        for i in rank:
            scores += votes[:, i, None] * self.targets.sets[sets[:, i]]
        return Decided(scores.clip(max=1), (distances * counted).sum(1, dtype=np.float64) / counted.sum(1))

    def save(self, path: Path) -> None:
        arrays: dict[str, np.ndarray] = {"vectors": self.index.vectors, "rows": self.rows}
        arrays |= {"set_ids": self.targets.set_ids, "sets": self.targets.sets}
        if self.head is not None:
            arrays["head"] = self.head
        if self.index.lists:
            arrays |= self.index.lists._asdict()
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)

    @classmethod
    def load(cls, path: Path, multi_label: bool, options: Decision) -> Self:
        arrays = load_file(path)
        targets = Targets(arrays["set_ids"], arrays["sets"], multi_label)
        lists = Lists(*map(arrays.__getitem__, Lists._fields)) if "centroids" in arrays else None
        return cls(arrays["vectors"], arrays["rows"], targets, arrays.get("head"), options, lists)
