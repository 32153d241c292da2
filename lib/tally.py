"""What a job's results come to."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.tables.labels import count_values
from shiwake.lib.thresholds import Threshold


class Tally:
    def __init__(self, threshold: Threshold, n_held_out: int) -> None:
        self.threshold, self.n_truncated = threshold, 0
        self.n_auto: int | None = None
        self.statuses: Counter[str] = Counter()
        self.classes: Counter[str] = Counter()
        self._ranks = np.zeros(n_held_out + 1, dtype=np.int64)  # rows at each p-value, the lowest first

    def add(self, results: pa.Table) -> None:
        labels = pc.list_flatten(results[4]) if results.column_names[4] == "labels" else results[4]
        self.statuses.update(count_values(results["status"]))
        self.classes.update(count_values(labels))
        self.n_truncated += pc.sum(results["truncated"], min_count=0).as_py()
        if pa.field("auto", pa.bool_()) in results.schema:  # a kept column of that name holds strings
            self.n_auto = (self.n_auto or 0) + pc.sum(results["auto"], min_count=0).as_py()
        ranks = np.rint(results["p_value"].drop_null().to_numpy() * len(self._ranks)).astype(int) - 1
        self._ranks += np.bincount(ranks, minlength=len(self._ranks))

    @property
    def n_rows(self) -> int:
        return self.statuses.total()

    @property
    def unknown_share(self) -> float | None:
        """Of the rows that had a text."""
        return self.statuses["unknown"] / int(self._ranks.sum()) if self._ranks.any() else None

    @property
    def drift(self) -> float | None:
        """How far the p-values are from evenly spread, as texts like the held-out ones would have them.

        It is the Kolmogorov-Smirnov distance of the two sets of novelty scores, from 0 to 1.
        """
        if not self._ranks.any() or len(self._ranks) == 1:
            return None
        even = np.arange(1, len(self._ranks) + 1) / len(self._ranks)
        return float(np.abs(self._ranks.cumsum() / self._ranks.sum() - even).max())

    def summary(self) -> dict[str, Any]:
        return {
            "n_rows": self.n_rows,
            "statuses": dict(self.statuses.most_common()),
            "classes": dict(self.classes.most_common()),
            "n_truncated": self.n_truncated,
            "n_auto": self.n_auto,
            "unknown_share": self.unknown_share,
            "estimated_unknown_share": self.threshold.unknown_share,
            "drift": self.drift,
        }
