"""A saved model, opened for scoring."""

import hashlib
from collections.abc import Iterable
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
from shiwake.lib.encoders.tokens import Embedder, Remembering
from shiwake.lib.errors import UserError
from shiwake.lib.index import has_gpu
from shiwake.lib.rows import NO_ROWS, Labelled, LabelSet, Rows, as_texts
from shiwake.lib.rule import Rule
from shiwake.lib.shortcut import Band, Shortcut
from shiwake.lib.sorter import Sorter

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
        self.takes_shortcut = self.path == "int8" and self.manifest.has_shortcut
        self.left_out: set[str] = set()  # examples of unknown that are not to find themselves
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
    def shortcut(self) -> Shortcut:
        return Shortcut.load(self.folder / saved.SHORTCUT)

    def band(self, threshold: float) -> tuple[Band, Calibration]:
        """The shortcut's band round that threshold, and the held-out rows as scored through it."""
        if threshold not in self._bands:
            band = self.shortcut.band(threshold, self.calibration)
            self._bands[threshold] = band, self.shortcut.calibration(band, self.calibration)
        return self._bands[threshold]

    @cached_property
    def rule(self) -> Rule:
        return Rule.load(self.folder / saved.INDEX, self.multi_label, self.config.decision)

    @cached_property
    def rows(self) -> Rows:
        return Rows.load(self.folder / saved.ROWS)

    @property
    def sha256(self) -> str:
        """Of the manifest, which tells this model from any other."""
        return hashlib.sha256((self.folder / saved.MANIFEST).read_bytes()).hexdigest()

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

    def fitted_texts(self) -> set[str]:
        """Cleaned."""
        return set(self.rows.cleaned(np.flatnonzero(~self.rows.held_out), self.config.cleaning))

    def for_judging(self) -> "Model":
        """One that has the held-out rows' vectors, and where an example of unknown does not find itself."""
        judge = Model(self.folder, path=self.path)
        judge.embedder, judge.rule = self.embedder, self.rule
        if saved.HELD_OUT in self.manifest.file_sizes:
            stored = load_file(self.folder / saved.HELD_OUT)
            texts = self.rows.cleaned(stored["rows"], self.config.cleaning)
            judge.embedder = Remembering(self.embedder, dict(zip(texts, stored[self.path], strict=True)))
        if self.rule.unknown is not None:
            rows = self.rows
            alike = np.flatnonzero(np.isin(rows.groups, rows.groups[rows.unknown_examples()]) & ~rows.known())
            judge.left_out = set(rows.cleaned(alike, self.config.cleaning))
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

    def __reduce__(self) -> tuple[type["Model"], tuple[Path]]:
        return Model, (self.folder,)

    def __repr__(self) -> str:
        return f"Model({self.config.encoder}, {self.config.method}, {len(self.classes)} classes, {self.path})"


def _torch_has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
