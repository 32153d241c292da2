"""Cleaned texts into their scores: by the whole encoder, or by the shortcut where that settles them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from shiwake.lib.calibration import Calibration, confidence
from shiwake.lib.collecting import uncollected
from shiwake.lib.encoders.tokens import chunks
from shiwake.lib.metrics import Flags
from shiwake.lib.rule import Decided
from shiwake.lib.shortcut import Band, guess, is_unanimous
from shiwake.lib.thresholds import Floats, p_values

if TYPE_CHECKING:
    from shiwake.lib.model import Model


class Scorer:
    def __init__(self, model: "Model", near: float | None = None) -> None:
        """With near, a threshold, texts far from it take the model's shortcut if it has one."""
        self.model = model
        self._band: Band | None = None
        self.calibration: Calibration = model.calibration
        if near is not None and model.takes_shortcut:
            self._band, self.calibration = model.band(near)
        self.held_out = np.array(self.calibration.novelty)

    def load(self) -> None:
        """Reads now the files that would otherwise be read for the first text."""
        model = self.model
        model.embedder, model.rule, self._band and model.early  # noqa: B018

    def score(self, cleaned: Sequence[str]) -> pa.Table:
        """All but the status, for one or more non-empty texts."""
        classes, parts = pa.array(self.model.classes, pa.string()), []
        for chunk in chunks(cleaned):
            with uncollected():
                decided, chance, truncated = self.decide(chunk)
            columns = {
                "nearest_label": classes.take(decided.scores.argmax(1)),
                "confidence": chance,
                "novelty": decided.novelty,
                "p_value": p_values(self.held_out, decided.novelty),
                "truncated": truncated,
            }
            if self.model.multi_label:
                chosen = decided.chosen(multi_label=True)
                offsets = np.append(0, chosen.sum(1).cumsum()).astype(np.int32)
                columns["labels"] = pa.ListArray.from_arrays(offsets, classes.take(chosen.nonzero()[1]))
            parts.append(pa.table(columns))
        return pa.concat_tables(parts)

    def decide(self, cleaned: Sequence[str]) -> tuple[Decided, Floats, Flags]:
        """For one chunk of texts. Also each one's confidence, and whether it was truncated."""
        model = self.model
        is_example = np.array([text in model.left_out for text in cleaned])
        if self._band is None:
            return self._in_full(cleaned, is_example)
        features, truncated = model.early.embed(cleaned)
        decided = model.rule.decide(guess(features, model.shortcut.weights), is_example)
        chance = confidence(decided, model.shortcut.confidence_weights.tolist())
        rest = np.flatnonzero(~self._band.settles(decided.novelty, is_unanimous(decided)))
        decided = decided._replace(novelty=self._band.rescaled(decided.novelty))
        if len(rest):
            full, chance[rest], _ = self._in_full([cleaned[i] for i in rest.tolist()], is_example[rest])
            decided.scores[rest], decided.novelty[rest] = full
        return decided, chance, truncated

    def _in_full(self, cleaned: Sequence[str], is_example: Flags) -> tuple[Decided, Floats, Flags]:
        vectors, truncated = self.model.embedder.embed(cleaned)
        decided = self.model.rule.decide(vectors, is_example)
        # A text with no known word is unknown, even if so many held-out texts were that they tie with it.
        beyond = np.maximum(decided.novelty, self.held_out.max(initial=-np.inf) + 1e-3)
        decided = decided._replace(novelty=np.where(vectors.any(1), decided.novelty, beyond))
        return decided, confidence(decided, self.calibration.confidence_weights), truncated
