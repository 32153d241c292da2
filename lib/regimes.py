"""Paper B's regimes: a sample of a larger data set with set numbers of known and unknown classes and rows."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import PositiveInt, model_validator

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.rows import Ints
from shiwake.lib.settings import Settings


class Regime(Settings):
    n_known: PositiveInt  # classes
    n_unknown: PositiveInt
    n_train: PositiveInt  # rows
    n_dev: PositiveInt
    n_test: PositiveInt  # of known classes, and as many again of unknown ones
    class_size: tuple[PositiveInt, PositiveInt]  # of the smallest and the largest known class

    @property
    def n_rows(self) -> int:
        return self.n_train + self.n_dev + self.n_test

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        least, most = self.class_size
        if not least * self.n_known <= self.n_rows <= most * self.n_known:
            raise ValueError(f"{self.n_known} classes of {least} to {most} rows cannot make {self.n_rows}")
        return self

    def draw(self, by_class: Mapping[str, Ints], rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The positions of the known classes' rows and of the unknown ones', from each class's positions."""
        pool = [by_class[label] for label in sorted(by_class)]
        pool = [rng.permutation(pool[i]) for i in rng.permutation(len(pool))]

        def take(size: int) -> Ints:
            for i, rows in enumerate(pool):
                if len(rows) >= size:
                    return pool.pop(i)[:size]
            raise self._too_small(by_class)

        unknown = [take(len(part)) for part in np.array_split(range(self.n_test), self.n_unknown)]
        least, most = self.class_size
        room = np.array(sorted((min(len(rows), most) for rows in pool), reverse=True)[: self.n_known])
        if len(room) < self.n_known or room[-1] < least or room.sum() < self.n_rows:
            raise self._too_small(by_class)
        if room[0] < most:
            tell(Notice(f"The largest known class has {room[0]} texts, where the protocol asks for {most}."))
        return np.concatenate([take(size) for size in self._sizes(room)]), np.concatenate(unknown)

    def _sizes(self, room: Ints) -> Ints:
        """From room[0] down to the smallest size, on a geometric curve bent until they sum to n_rows."""
        least, height = self.class_size[0], np.linspace(1, 0, self.n_known)
        sizes = np.full(self.n_known, least)
        for bend in np.geomspace(100, 0.01, 1000):
            curve = np.minimum(np.rint(least * (room[0] / least) ** height**bend).astype(int), room)
            if curve.sum() > self.n_rows:
                break
            sizes = curve
        while missing := self.n_rows - sizes.sum():
            sizes[np.flatnonzero(sizes < room)[:missing]] += 1
        return sizes

    def _too_small(self, by_class: Mapping[str, Ints]) -> UserError:
        sizes = sorted(map(len, by_class.values()))
        return UserError(
            f"This protocol needs {self.n_known} classes of {self.class_size[0]} or more different texts, "
            f"{self.n_rows:,} in all, and {self.n_unknown} further classes of "
            f"{-(-self.n_test // self.n_unknown)}. The data has {len(sizes)} classes of {sizes[0]} to "
            f"{sizes[-1]:,}. Use more data, a smaller regime or the protocol textoir-75."
        )
