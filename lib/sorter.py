"""One scoring job: batches of input rows become batches of results, under one threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.routing import Mix, highest_precision, least_confidence
from shiwake.lib.sampling import sample_texts
from shiwake.lib.scorer import Scorer
from shiwake.lib.tables.options import KEEP
from shiwake.lib.thresholds import FITTED_TO_THE_DUMP, TOLERANCE, Floats, Threshold, conformal, p_values

if TYPE_CHECKING:
    from shiwake.lib.model import Model

SAMPLE_ROWS, FEWEST_SAMPLE_ROWS = 20_000, 50
_REMEMBERED_TEXTS, _REMEMBERED_CHARACTERS = 200_000, 30_000_000


def result_schema(multi_label: bool, kept: Iterable[str] = (), *, auto: bool = False) -> pa.Schema:
    label = ("labels", pa.list_(pa.string())) if multi_label else ("label", pa.string())
    fields = [
        ("row", pa.int64()),
        *((name, pa.string()) for name in ("id", "text", "status")),
        label,
        ("nearest_label", pa.string()),
        *((name, pa.float64()) for name in ("confidence", "novelty", "p_value")),
        ("truncated", pa.bool_()),
        ("model_version", pa.string()),
        *[("auto", pa.bool_())] * auto,
    ]
    for name in kept:
        while name in dict(fields):
            name = f"input_{name}"
        fields.append((name, pa.string()))
    return pa.schema(fields)


class Sorter:
    def __init__(
        self,
        model: "Model",
        false_reject: float | None = None,
        threshold: str | float | Threshold | None = None,
        read_dump: Callable[[], Iterable[pa.Table]] = list,
        precision: float | None = None,
        mix: Mix | None = None,
    ) -> None:
        """read_dump is called only to fit a threshold, or for a precision the mix, to the dump."""
        self.model, self.scorer = model, Scorer(model)
        self.false_reject: float | None = None  # the rate, where that is what set the threshold
        self._forget()
        self._read_dump = read_dump
        self.threshold = self._choose(false_reject, threshold)
        self.precision, self.mix = precision, mix
        self._least_confidence = None if precision is None else self._cut(precision)

    def schema(self, kept: Iterable[str]) -> pa.Schema:
        return result_schema(self.model.multi_label, kept, auto=self.precision is not None)

    def sort(self, batch: pa.Table, first_row: int = 0) -> pa.Table:
        """batch has the column text, and may have id, invalid and columns to keep."""
        n, names = len(batch), batch.column_names
        invalid = batch["invalid"].to_numpy() if "invalid" in names else np.zeros(n, dtype=bool)
        scored = self.score(pc.if_else(invalid, None, batch["text"]).to_pylist())
        novelty = scored["novelty"].to_numpy()
        known = novelty <= self.threshold.novelty
        status = np.select([invalid, np.isnan(novelty), known], ["invalid", "empty", "known"], "unknown")
        label = scored["labels" if self.model.multi_label else "nearest_label"]
        kept = [name for name in names if name.startswith(KEEP)]
        columns = [
            np.arange(first_row, first_row + n),
            batch["id"] if "id" in names else pa.nulls(n, pa.string()),
            batch["text"],
            status,
            pc.if_else(known, label, None),
            *scored.select(["nearest_label", "confidence", "novelty", "p_value"]).columns,
            scored["truncated"].fill_null(False),
            pa.repeat(pa.scalar(self.model.version, pa.string()), n),
        ]
        if self._least_confidence is not None:
            chance = scored["confidence"].to_numpy() / (1 + self._odds(novelty))
            columns.append(known & (chance >= self._least_confidence))
        schema = self.schema(name.removeprefix(KEEP) for name in kept)
        return pa.table([*columns, *batch.select(kept).columns], schema=schema)

    def _cut(self, precision: float) -> float:
        novelty, confidence, right = self.scorer.calibration.columns()
        accepted, summary = novelty <= self.threshold.novelty, self.model.manifest.summary
        if least_confidence(confidence[accepted], right[accepted], precision) is None:
            most = highest_precision(confidence[accepted], right[accepted])
            kind = "rows of real traffic" if summary.n_traffic else "held-out rows"
            raise UserError(
                f"A precision of {precision:.1%} is not reachable: this model's {len(right):,} {kind} do not "
                f"show it. {f'Ask for {most} or less, or label' if most else 'Label'} more texts."
            )
        # A labelled sample of real traffic has unknown texts of its own, which count as mistakes already.
        if self.mix is None and not summary.n_traffic:
            held_out = self.scorer.held_out
            self.mix = Mix.of(p_values(held_out, self._sample), len(held_out), right.mean())
        odds = self._odds(novelty[accepted])
        cut = least_confidence(confidence[accepted] / (1 + odds), right[accepted], precision, odds)
        if cut is None:
            tell(Notice(f"No row is marked auto: too many of these may be unknown to show {precision:.1%}."))
        return math.inf if cut is None else cut - TOLERANCE

    def _odds(self, novelty: Floats) -> Floats:
        held_out = self.scorer.held_out
        return (
            self.mix.odds(p_values(held_out, novelty), len(held_out)) if self.mix else np.zeros(len(novelty))
        )

    @cached_property
    def _sample(self) -> Floats:
        """The novelty of a sample of the dump."""
        scored = self.score(sample_texts(self._read_dump(), SAMPLE_ROWS))
        return np.asarray(scored["novelty"].drop_null().to_numpy())

    def _forget(self) -> None:
        self._places: dict[str, int] = {}
        self._n_characters = 0
        self._scores = result_schema(self.model.multi_label).empty_table()

    def score(self, texts: Sequence[str | None]) -> pa.Table:
        """Null where there is nothing to read. A text seen lately in this job is not encoded again."""
        if len(self._places) > _REMEMBERED_TEXTS or self._n_characters > _REMEMBERED_CHARACTERS:
            self._forget()
        cleaned = list(map(self.model.config.cleaning.apply, texts))
        if new := [text for text in dict.fromkeys(cleaned) if text and text not in self._places]:
            scores = self.scorer.score(new)
            self._scores = (
                pa.concat_tables([self._scores, scores]).combine_chunks() if self._places else scores
            )
            self._places.update((text, place) for place, text in enumerate(new, len(self._places)))
            self._n_characters += sum(map(len, new))
        return self._scores.take(pa.array([self._places.get(text) for text in cleaned], pa.int64()))

    def _choose(self, false_reject: float | None, rule: str | float | Threshold | None) -> Threshold:
        if rule is None:
            self.false_reject = self.model.config.false_reject if false_reject is None else false_reject
            self.scorer = Scorer(self.model, conformal(self.model.held_out, self.false_reject).novelty)
            return conformal(self.scorer.held_out, self.false_reject)
        if false_reject is not None:
            raise UserError("Give either --false-reject or --threshold: each sets the threshold.")
        if isinstance(rule, Threshold):
            return rule
        if rule in FITTED_TO_THE_DUMP:
            if len(novelty := self._sample) < FEWEST_SAMPLE_ROWS:
                raise UserError(
                    f"--threshold {rule} needs {FEWEST_SAMPLE_ROWS} texts or more, and this dump has "
                    f"{len(novelty)}. Use --false-reject."
                )
            return FITTED_TO_THE_DUMP[str(rule)](self.model.held_out, novelty)
        try:
            value = float(rule)
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise UserError(f"--threshold is {', '.join(FITTED_TO_THE_DUMP)} or a novelty, not {rule!r}.")
        return Threshold(math.nextafter(value, -math.inf))  # the value itself is unknown, as in Paper B
