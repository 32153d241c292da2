"""A saved model, opened for scoring."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file

from shiwake.lib import saved
from shiwake.lib.encoders import encoder_class
from shiwake.lib.encoders.graph import Graph
from shiwake.lib.encoders.tokens import Embedder, Remembering, chunks
from shiwake.lib.errors import UserError
from shiwake.lib.index import has_gpu
from shiwake.lib.rows import NO_ROWS, Labelled, LabelSet, Rows
from shiwake.lib.rule import Rule
from shiwake.lib.sorter import Sorter, as_texts
from shiwake.lib.thresholds import p_values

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

    def score(self, cleaned: Sequence[str]) -> pa.Table:
        """All that does not depend on the threshold, for one or more cleaned, non-empty texts."""
        classes, parts = pa.array(self.classes, pa.string()), []
        for chunk in chunks(cleaned):
            vectors, truncated = self.embedder.embed(chunk)
            decided = self.rule.decide(vectors, np.array([text in self._left_out for text in chunk]))
            # A text with no known word is unknown, even if so many held-out texts were that they tie with it.
            beyond = np.maximum(decided.novelty, self.held_out.max(initial=-np.inf) + 1e-3)
            decided = decided._replace(novelty=np.where(vectors.any(1), decided.novelty, beyond))
            columns = {
                "nearest_label": classes.take(decided.scores.argmax(1)),
                "confidence": self.calibration.confidence(decided),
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
