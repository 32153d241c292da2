"""What the rows that were not fitted say of a model: each scoring path's calibration, and the summary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiwake.lib import saved
from shiwake.lib.calibration import Calibration
from shiwake.lib.config import Config
from shiwake.lib.metrics import Flags, class_figures
from shiwake.lib.routing import USUAL_PRECISION, measure_routing
from shiwake.lib.rows import Ints, Rows, as_matrix
from shiwake.lib.rule import Decided
from shiwake.lib.thresholds import rows_needed


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    positions: Ints  # of the rows that were scored: rows.for_judging(), and any that were cross-fitted
    config: Config
    multi_label: bool

    @cached_property
    def truth(self) -> Flags:
        return as_matrix([self.rows.labels[i] for i in self.positions], self.rows.classes)

    @cached_property
    def known(self) -> Flags:
        return self.rows.known()[self.positions]

    @cached_property
    def traffic(self) -> Flags | None:
        """The sample of real traffic, if the threshold is to be set on it and it is large enough."""
        traffic = self.rows.traffic()[self.positions]
        is_enough = (traffic & self.known).sum() >= max(1, rows_needed(self.config.false_reject))
        return traffic if self.config.on_traffic and is_enough else None

    @property
    def counted(self) -> Flags:
        """The rows of a calibration."""
        return self.known if self.traffic is None else self.traffic

    def calibrate(self, decided: Decided) -> Calibration:
        counted = self.counted
        return Calibration.fit(
            decided.take(counted), self.truth[counted], self.known[counted], self.multi_label
        )

    def summarise(
        self, decided: Decided, calibration: Calibration, n_skipped: int, int8_disagreement: float | None
    ) -> saved.Summary:
        rows, truth = self.rows, self.truth[self.known]
        novelty, chosen = np.array(calibration.novelty), decided.chosen(self.multi_label)[self.known]
        threshold = calibration.threshold(self.config.false_reject)
        scores, confidence, right = calibration.columns()
        return saved.Summary(
            n_fit=int((~rows.held_out).sum()),
            n_held_out=int((rows.held_out & rows.known()).sum()),
            n_cross_fitted=int((~rows.held_out[self.positions]).sum()),
            n_traffic=0 if self.traffic is None else int(self.traffic.sum()),
            n_unknown_examples=len(rows.unknown_examples()),
            n_skipped=n_skipped,
            accuracy=float((chosen == truth).all(1).mean()) if len(truth) else None,
            rejected_share=float((novelty > threshold).mean()) if len(novelty) else None,
            routing=measure_routing(confidence, right, scores <= threshold, USUAL_PRECISION),
            int8_disagreement=int8_disagreement,
            class_sizes=rows.class_sizes(),
            classes=class_figures(rows.classes, truth, chosen),
        )
