"""Training and scoring as a scikit-learn estimator, with no registry and no state folder."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from shiwake.lib.config import Config
from shiwake.lib.encoders.tokens import chunks
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.rows import Labelled, as_matrix, as_texts
from shiwake.lib.sorter import Sorter
from shiwake.lib.training import train_model
from shiwake.tasks.hub import fetch_encoder

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class OpenSetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts one of the classes that it was fitted on, or unknown_label.

    y holds one label a text, or is multi-label: a list of labels a text, or a 0/1 matrix. Multi-label
    predictions are a 0/1 matrix over classes_, all 0 for an unknown text; `classify` tells the two apart.

    unknown_label: by default "unknown", or -1 for numbers. Where that is itself a class, another value is
    taken; unknown_label_ holds the one in use.
    settings: what a --config file holds, as a dict. The other parameters, where given, come first.
    """

    def __init__(
        self,
        encoder: str | Path | None = None,
        method: str | None = None,
        false_reject: float | None = None,
        unknown_label: Any = None,
        random_state: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.encoder, self.method, self.false_reject = encoder, method, false_reject
        self.unknown_label, self.random_state, self.settings = unknown_label, random_state, settings

    def fit(self, X: Iterable[object], y: Any) -> Self:
        texts, labels = as_texts(X).to_pylist(), _labels(y)
        if len(texts) != len(labels):
            raise UserError(f"There are {len(texts)} texts and {len(labels)} labels. Give one label a text.")
        multi_label = any(isinstance(label, list) for label in labels)
        sets = [None if x is None else x if isinstance(x, list) else [x] for x in labels]
        if multi_label and len(getattr(y, "shape", ())) == 2:
            self.classes_ = np.arange(y.shape[1])
        else:
            self.classes_ = np.asarray(
                pd.factorize(pd.Series([x for s in sets for x in s or ()]), sort=True)[1]
            )
        self.unknown_label_ = self._unknown_label()
        name = {label: str(label) for label in self.classes_}  # the same for 1 and 1.0
        names = [None if s is None else [name[x] for x in s] if multi_label else name[s[0]] for s in sets]
        flags = {
            "encoder": self.encoder and str(self.encoder),
            "method": self.method,
            "false_reject": self.false_reject,
        }
        config = Config.parse(self.settings, seed=self.random_state, **flags)
        plan = make_plan(Labelled(texts, names), config, fetch_encoder)
        self.model_ = _temporary_model(lambda folder: train_model(plan, folder, fetch_encoder))
        return self

    def classify(self, X: Iterable[object]) -> pd.DataFrame:
        """The columns that `shiwake classify` writes."""
        check_is_fitted(self)
        return self.model_.predict(X, false_reject=self.false_reject)

    def predict(self, X: Iterable[object]) -> np.ndarray:
        """unknown_label_ for a text that is unknown or empty."""
        results, names = self.classify(X), list(map(str, self.classes_))
        if self.model_.multi_label:
            return as_matrix([labels or () for labels in results["labels"]], names).astype(int)
        classes = self.classes_.astype(int) if self.classes_.dtype == bool else self.classes_
        answers = pd.Series([*classes.tolist(), self.unknown_label_]).to_numpy()
        return np.asarray(answers[pd.Index(names).get_indexer(results["label"])])

    def score(self, X: Iterable[object], y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or exact match. A text whose label is none of the classes is right if it is unknown."""
        classes, given = self.classes_.tolist(), self.predict(X).tolist()
        if self.model_.multi_label:
            given = [{label for label, has in zip(classes, row, strict=True) if has} for row in given]
            truth = [set(labels or ()) for labels in _labels(y)]
        else:
            truth = [label if label in classes else self.unknown_label_ for label in _labels(y)]
        return float(np.average([a == b for a, b in zip(given, truth, strict=True)], weights=sample_weight))

    def predict_proba(self, X: Iterable[object]) -> np.ndarray:
        """Each class's score, rejection aside, in the order of classes_. An empty text's are all equal."""
        check_is_fitted(self)
        model, scorer = self.model_, Sorter(self.model_, self.false_reject).scorer
        cleaned = np.array([model.config.cleaning.apply(text) for text in as_texts(X).to_pylist()], object)
        scores = np.zeros((len(cleaned), len(self.classes_)))
        scores[cleaned == ""] = 0 if model.multi_label else 1 / len(self.classes_)
        parts = [scorer.decide(chunk)[0].scores for chunk in chunks([*filter(None, cleaned)])]
        if parts:
            columns = pd.Index(list(map(str, self.classes_))).get_indexer(model.classes)
            scores[np.ix_(cleaned != "", columns)] = np.concatenate(parts)
        return scores

    def save(self, folder: str | Path) -> None:
        """A new folder that shiwake.load and --model take."""
        check_is_fitted(self)
        shutil.copytree(self.model_.folder, folder)

    def _unknown_label(self) -> Any:
        classes = self.classes_.tolist()
        if self.unknown_label is not None:
            if self.unknown_label in classes:
                raise UserError(
                    f"unknown_label {self.unknown_label!r} is one of the classes. Choose another."
                )
            return self.unknown_label
        if all(isinstance(label, int | float) for label in classes):
            return min(0, *classes) - 1
        label = "unknown"
        while label in classes:
            label = f"<{label}>"
        return label

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.classifier_tags.multi_label = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """With the model's files, since its folder lasts only as long as this process."""
        state = dict(super().__getstate__())
        if model := state.get("model_"):
            files = (path for path in model.folder.rglob("*") if path.is_file())
            state["model_"] = {path.relative_to(model.folder).as_posix(): path.read_bytes() for path in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        def unpack(folder: Path) -> None:
            for name, content in state["model_"].items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

        super().__setstate__(state | ({"model_": _temporary_model(unpack)} if "model_" in state else {}))


def _temporary_model(write: Callable[[Path], None]) -> Model:
    folder = tempfile.TemporaryDirectory(prefix="shiwake-", ignore_cleanup_errors=True)
    write(Path(folder.name))
    model = Model(Path(folder.name))
    weakref.finalize(model, folder.cleanup)
    return model


def _labels(y: Any) -> list[Any]:
    """For each text a label, a list of labels, or None."""
    if len(getattr(y, "shape", ())) == 2:
        matrix = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        if matrix.shape[1] > 1:
            return [np.flatnonzero(row).tolist() for row in matrix]
        y = matrix[:, 0]
    return [list(x) if isinstance(x, _COLLECTIONS) else None if pd.isna(x) or x == "" else x for x in y]
