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

_SPARE = 20  # neighbours fetched beyond k, among which those of a long reach may come first
_SPARE_SPREAD = 60  # and enough to find the further texts of a wide class
_REACH_POWER, _REACH_RANGE = 0.4, (0.7, 1.4)
PULL = 0.2  # an example of unknown counts until it is this much further than the known texts
_LOG_ODDS_A_DISTANCE = 16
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

    @classmethod
    def joined(cls, parts: Sequence["Decided"]) -> "Decided":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: NDArray[np.bool_]) -> "Decided":
        return Decided(self.scores[rows], self.novelty[rows])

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
        unknown: Vectors | None = None,
        spreads: Floats | None = None,
        reaches: Floats | None = None,
    ) -> None:
        """vectors: (n, dim), unit length, of those rows. head: (dim + 1, n_classes), the bias last.

        unknown: unit vectors of texts that belong to no class.
        spreads: for each label set, what distances to its texts are divided by.
        reaches: the same for each row, in the novelty but not in the vote.
        """
        self.rows, self.unknown, self.spreads, self.reaches = rows, unknown, spreads, reaches
        self._unknown = Index(unknown) if unknown is not None and len(unknown) else None
        self.index, self.targets, self.head, self.options = Index(vectors, lists), targets, head, options
        self._set_sizes = np.bincount(targets.set_ids)

    @property
    def is_by_distance(self) -> bool:
        """Whether the novelty is the neighbours' distance, and not the head's doubt."""
        return self.head is None or self.targets.multi_label or self.options.novelty == "distance"

    def measure_reaches(self, groups: Ints) -> None:
        """Some classes, and parts of them, are looser than others. A text there may lie further away.

        groups: of the indexed rows. Copies of a text count once, or it would look tight by itself.
        """
        _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
        if len(firsts) > (k := self.options.k):
            vectors, lists = self.index.vectors[firsts], self.index.lists
            index = Index(vectors, lists and lists._replace(list_ids=lists.list_ids[firsts]))
            parts = np.array_split(vectors, -(-len(vectors) // 4096))
            apart = np.concatenate([index.search(part, 1 + k)[0][:, 1:].mean(1) for part in parts]) + 1e-4
            relative = apart.astype(np.float64) / np.median(apart)
            self.reaches = (relative**_REACH_POWER).clip(*_REACH_RANGE)[places]

    def decide(self, vectors: Vectors, is_example: NDArray[np.bool_] | bool = False) -> Decided:
        """is_example marks the texts that are examples of unknown, and must not find themselves."""
        if self.head is None:
            return self._vote(vectors, is_example)
        logits = vectors.astype(np.float64) @ self.head[:-1] + self.head[-1]
        if self.targets.multi_label:
            scores = (1 + np.tanh(logits / 2)) / 2
        else:
            scores = np.exp(logits - logits.max(1, keepdims=True))
            scores /= scores.sum(1, keepdims=True)
        if self.is_by_distance:
            return Decided(scores, self._vote(vectors, is_example).novelty)
        # As log odds, which rank alike and keep apart the many probabilities that are all but 1.
        ranked = np.sort(scores, axis=1)
        second = ranked[:, -2] if self.options.novelty == "margin" else 0
        sure, unsure = ranked[:, -1] - second, ranked[:, :-1].sum(1) + second
        novelty = np.log(unsure.clip(_TINY)) - np.log(sure.clip(_TINY))
        if self._unknown:
            novelty += _LOG_ODDS_A_DISTANCE * self._pull(
                vectors, self._neighbours(vectors)[0].mean(1), is_example
            )
        return Decided(scores, novelty)

    def _neighbours(self, vectors: Vectors) -> tuple[Floats, Ints]:
        """The k smallest distances in units of reach, and the label sets of the k nearest, (n, k)."""
        k = self.options.k
        distances, positions = self.index.search(
            vectors, k + (_SPARE if self.spreads is None else _SPARE_SPREAD)
        )
        sets = self.targets.set_ids[positions]
        scaled = distances.astype(np.float64) / (1 if self.spreads is None else self.spreads[sets])
        order = np.argsort(scaled, axis=1, kind="stable")[:, :k]
        scaled /= 1 if self.reaches is None else self.reaches[positions]
        return np.sort(scaled, axis=1)[:, :k], np.take_along_axis(sets, order, 1)

    def _pull(self, vectors: Vectors, distance: Floats, is_example: NDArray[np.bool_] | bool) -> Floats:
        """Added novelty, where an example of unknown is nearer than the known texts, or nearly as near."""
        if self._unknown is None:
            return np.zeros(len(vectors))
        found = self._unknown.search(vectors, 2)[0]
        nearest = np.where(is_example, found[:, 1:].min(1, initial=np.inf), found[:, 0])
        return np.asarray((distance + PULL - nearest).clip(0))

    def _vote(self, vectors: Vectors, is_example: NDArray[np.bool_] | bool) -> Decided:
        distances, sets = self._neighbours(vectors)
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
        distance = (distances * counted).sum(1) / counted.sum(1)
        return Decided(scores.clip(max=1), distance + self._pull(vectors, distance, is_example))

    def save(self, path: Path) -> None:
        arrays: dict[str, np.ndarray] = {"vectors": self.index.vectors, "rows": self.rows}
        arrays |= {"set_ids": self.targets.set_ids, "sets": self.targets.sets}
        optional = {
            "head": self.head,
            "unknown": self.unknown,
            "spreads": self.spreads,
            "reaches": self.reaches,
        }
        arrays |= {name: array for name, array in optional.items() if array is not None}
        if self.index.lists:
            arrays |= self.index.lists._asdict()
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)

    @classmethod
    def load(cls, path: Path, multi_label: bool, options: Decision) -> Self:
        arrays = load_file(path)
        targets = Targets(arrays["set_ids"], arrays["sets"], multi_label)
        lists = Lists(*map(arrays.__getitem__, Lists._fields)) if "centroids" in arrays else None
        head, unknown, spreads, reaches = map(arrays.get, ("head", "unknown", "spreads", "reaches"))
        return cls(
            arrays["vectors"], arrays["rows"], targets, head, options, lists, unknown, spreads, reaches
        )
