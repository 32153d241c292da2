"""A saved model, opened for scoring."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file

from shiwake.lib import saved
from shiwake.lib.calibration import Calibration
from shiwake.lib.encoders import encoder_class
from shiwake.lib.encoders.graph import EARLY, Graph
from shiwake.lib.encoders.tokens import Embedder, Remembering, chunks
from shiwake.lib.errors import UserError
from shiwake.lib.index import has_gpu
from shiwake.lib.metrics import Flags
from shiwake.lib.rows import NO_ROWS, Labelled, LabelSet, Rows
from shiwake.lib.rule import Decided, Rule
from shiwake.lib.shortcut import Band, Shortcut, guess, is_unanimous
from shiwake.lib.sorter import Sorter, as_texts
from shiwake.lib.thresholds import Floats, p_values

if TYPE_CHECKING:
    import pandas as pd


class Model:
    def __init__(self, folder: Path, *, path: str | None = None) -> None:
        """path names a scoring path; by default int8 on a CPU if the model has it, otherwise float32."""
        self.folder, self.manifest = folder, saved.read_manifest(folder)
        self.config, self.classes = self.manifest.config, self.manifest.classes
        self.multi_label = self.manifest.multi_label
        self.on_gpu = path != "int8" and has_gpu() and _torch_has_gpu()
        self.path = path or ("int8" if "int8" in self.manifest.paths and not self.on_gpu else "float32")
        self.calibration = self.manifest.paths[self.path]
        self.held_out = np.array(self.calibration.novelty)
        self._left_out: set[str] = set()
        self._band: Band | None = None
        self._bands: dict[float, tuple[Band, Calibration]] = {}
        stamp = folder / saved.VERSION
        self.version = stamp.read_text(encoding="utf-8") if stamp.is_file() else None

    @cached_property
    def embedder(self) -> Embedder:
        graph = f"{saved.ENCODER}/{self.path}.onnx"
        if graph in self.manifest.file_sizes and not self.on_gpu:
            return Graph(self.folder / graph)
        encoder = encoder_class(self.config.encoder).load(self.folder / saved.ENCODER)
        return encoder.cuda() if self.on_gpu else encoder

    @cached_property
    def early(self) -> Graph:
        return Graph(self.folder / saved.ENCODER / EARLY)

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut.load(self.folder / saved.SHORTCUT)

    @cached_property
    def rule(self) -> Rule:
        return Rule.load(self.folder / saved.INDEX, self.multi_label, self.config.decision)

    @cached_property
    def rows(self) -> Rows:
        return Rows.load(self.folder / saved.ROWS)

    def usable(self, data: Labelled) -> tuple[list[str], list[str], list[LabelSet]]:
        """As Labelled.usable, by this model's settings. Refuses data that the model cannot take."""
        texts, cleaned, labels = data.usable(self.config.cleaning, self.config.unknown_label)
        if not texts:
            raise UserError(NO_ROWS)
        if not self.multi_label and any(len(members) != 1 for members in labels):
            raise UserError(
                "This model gives one label a text, and the data is multi-label. Train on such data."
            )
        return texts, cleaned, labels

    def for_judging(self) -> "Model":
        """One that has the held-out rows' vectors, and where an example of unknown does not find itself."""
        judge = Model(self.folder, path=self.path)
        judge.embedder, judge.rule = self.embedder, self.rule
        if saved.HELD_OUT in self.manifest.file_sizes:
            stored = load_file(self.folder / saved.HELD_OUT)
            texts = [self.config.cleaning.apply(self.rows.texts[i]) for i in stored["rows"]]
            judge.embedder = Remembering(self.embedder, dict(zip(texts, stored[self.path], strict=True)))
        if self.rule.unknown is not None:
            rows = self.rows
            alike = np.flatnonzero(np.isin(rows.groups, rows.groups[rows.unknown_examples()]) & ~rows.known())
            judge._left_out = {self.config.cleaning.apply(rows.texts[i]) for i in alike}
        return judge

    def predict(
        self,
        texts: Iterable[object],
        *,
        false_reject: float | None = None,
        threshold: str | float | None = None,
        precision: float | None = None,
    ) -> "pd.DataFrame":
        """One row for each text, in order, with the columns that `shiwake classify` writes."""
        table = pa.table({"text": as_texts(texts)})
        sorter = Sorter(self, false_reject, threshold, lambda: [table], precision)
        frame = sorter.sort(table).to_pandas()
        if self.multi_label:
            frame["labels"] = [None if labels is None else list(labels) for labels in frame["labels"]]
        if hasattr(texts, "iloc"):  # so that a column assigned back lands on its own rows
            frame.index = texts.index  # type: ignore[attr-defined]
        return frame

    def near(self, threshold: float) -> "Model":
        """One that takes the shortcut for texts far from that threshold, with held-out scores to match."""
        if self.path != "int8" or not self.manifest.has_shortcut:
            return self
        self.embedder, self.early, self.rule, self._shortcut  # noqa: B018  read once, for every copy
        if threshold not in self._bands:
            band = self._shortcut.band(threshold, full := self.manifest.paths["int8"])
            self._bands[threshold] = band, self._shortcut.calibration(band, full)
        quick = Model.__new__(Model)
        vars(quick).update(vars(self))
        quick._band, quick.calibration = self._bands[threshold]
        quick.held_out = np.array(quick.calibration.novelty)
        return quick

    def decide(self, cleaned: Sequence[str]) -> tuple[Decided, Floats, Flags]:
        """For one chunk of texts. Also each one's confidence, and whether it was truncated."""
        is_example = np.array([text in self._left_out for text in cleaned])
        if self._band is None:
            return self._in_full(cleaned, is_example)
        features, truncated = self.early.embed(cleaned)
        decided = self.rule.decide(guess(features, self._shortcut.weights), is_example)
        confidence = self._shortcut.confidence(decided)
        rest = np.flatnonzero(~self._band.settles(decided.novelty, is_unanimous(decided)))
        decided = decided._replace(novelty=self._band.rescaled(decided.novelty))
        if len(rest):
            full, confidence[rest], _ = self._in_full([cleaned[i] for i in rest.tolist()], is_example[rest])
            decided.scores[rest], decided.novelty[rest] = full
        return decided, confidence, truncated

    def _in_full(self, cleaned: Sequence[str], is_example: Flags) -> tuple[Decided, Floats, Flags]:
        vectors, truncated = self.embedder.embed(cleaned)
        decided = self.rule.decide(vectors, is_example)
        # A text with no known word is unknown, even if so many held-out texts were that they tie with it.
        beyond = np.maximum(decided.novelty, self.held_out.max(initial=-np.inf) + 1e-3)
        decided = decided._replace(novelty=np.where(vectors.any(1), decided.novelty, beyond))
        return decided, self.calibration.confidence(decided), truncated

    def score(self, cleaned: Sequence[str]) -> pa.Table:
        """All but the status, for one or more cleaned, non-empty texts."""
        classes, parts = pa.array(self.classes, pa.string()), []
        for chunk in chunks(cleaned):
            decided, confidence, truncated = self.decide(chunk)
            columns = {
                "nearest_label": classes.take(decided.scores.argmax(1)),
                "confidence": confidence,
                "novelty": decided.novelty,
                "p_value": p_values(self.held_out, decided.novelty),
                "truncated": truncated,
            }
            if self.multi_label:
                chosen = decided.chosen(multi_label=True)
                offsets = np.append(0, chosen.sum(1).cumsum()).astype(np.int32)
                columns["labels"] = pa.ListArray.from_arrays(offsets, classes.take(chosen.nonzero()[1]))
            parts.append(pa.table(columns))
        return pa.concat_tables(parts)

    def __reduce__(self) -> tuple[type["Model"], tuple[Path]]:
        return Model, (self.folder,)

    def __repr__(self) -> str:
        return f"Model({self.config.encoder}, {self.config.method}, {len(self.classes)} classes, {self.path})"


def _torch_has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
