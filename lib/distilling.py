"""Gives a saved model its shortcut, if that saves work."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiwake.lib import saved
from shiwake.lib.altering import estrange
from shiwake.lib.encoders.graph import EARLY, Graph
from shiwake.lib.encoders.tokens import Vectors, embed_all
from shiwake.lib.held_out import HeldOut
from shiwake.lib.index import unit
from shiwake.lib.metrics import Flags
from shiwake.lib.model import Model
from shiwake.lib.shortcut import Shortcut, guess, is_unanimous

FEWEST_ROWS, _MOST_ROWS = 500, 20_000  # of the index, to learn from
LEAST_SETTLED = 1 / 3  # of the held-out rows. The guess itself costs a fifth of the whole encoder.
FEWEST_HELD_OUT, MAX_DISAGREEMENT = 50, 0.015
_N_PROBES, _N_WORDS, _RIDGE = 1000, 10_000, 0.02
_STAGE = "Building the shortcut"


def add_shortcut(folder: Path) -> None:
    model = Model(folder, path="int8") if (folder / saved.ENCODER / EARLY).exists() else None
    if not model or not model.config.shortcut or model.multi_label or model.rule.head is not None:
        return
    if model.rule.index.size < FEWEST_ROWS or len(model.held_out) < FEWEST_HELD_OUT:
        return
    shortcut, is_same = _distil(model.for_judging())
    threshold = model.calibration.threshold(model.config.false_reject)
    guessed, full = shortcut.outcomes[:, 0], model.calibration.columns()[0]
    settled = shortcut.band(threshold, model.calibration).settles(guessed, shortcut.is_unanimous)
    agrees = np.where(full > threshold, guessed > threshold, (guessed <= threshold) & is_same)
    if settled.mean() >= LEAST_SETTLED and (settled & ~agrees).mean() <= MAX_DISAGREEMENT:
        shortcut.save(folder / saved.SHORTCUT)
        saved.seal(folder, **dict(model.manifest))


def _distil(model: Model) -> tuple[Shortcut, Flags]:
    """Also which of the calibration's rows the guess gives the class that the whole encoder gives."""
    rule, rows, rng = model.rule, model.rows, random.Random(model.config.seed)
    held_out = HeldOut(rows, rows.for_judging(), model.config, multi_label=False)
    learned = rng.sample(range(rule.index.size), min(rule.index.size, _MOST_ROWS))
    fitted, held = (
        rows.cleaned(some, model.config.cleaning) for some in (rule.rows[learned], held_out.positions)
    )
    words = _words(model.early, fitted)

    def strange(texts: Sequence[str]) -> tuple[Vectors, Vectors]:
        """Features and full vectors. Known texts alone show nothing of how a dump's unknown ones behave."""
        n = min(_N_PROBES, len(fitted))
        made = [estrange(rng.choice(texts), rng.choice(texts), words, rng) for _ in range(n)]
        return embed_all(model.early, made, _STAGE), unit(embed_all(model.embedder, made, _STAGE))

    known = embed_all(model.early, fitted, _STAGE), rule.index.vectors[learned]
    weights = ridge(*map(np.vstack, zip(known, strange(fitted), strict=True)))
    features, vectors = strange(held)
    guessed, full = rule.decide(guess(features, weights)), rule.decide(vectors)
    is_same = guessed.scores.argmax(1) == full.scores.argmax(1)
    decided = rule.decide(guess(embed_all(model.early, held, _STAGE), weights), ~held_out.known)
    calibration = held_out.calibrate(decided)
    classes = rule.decide(embed_all(model.embedder, held, _STAGE)).scores.argmax(1)
    shortcut = Shortcut(
        weights,
        np.array(calibration.confidence_weights),
        np.column_stack([guessed.novelty, full.novelty, is_unanimous(guessed), is_same]),
        np.array(calibration.outcomes),
        is_unanimous(decided)[held_out.counted],
        held_out.known[held_out.counted],
    )
    return shortcut, (decided.scores.argmax(1) == classes)[held_out.counted]


def ridge(features: Vectors, targets: Vectors) -> Vectors:
    """(n_features + 1, dim), the bias last. Each feature is penalised in units of its own spread."""
    from sklearn.linear_model import Ridge

    centre, spread = features.mean(0), features.std(0) + 1e-3
    fitted = Ridge(_RIDGE * len(features), copy_X=False).fit((features - centre) / spread, targets)
    weights = fitted.coef_.T / spread[:, None]
    return np.vstack([weights, fitted.intercept_ - centre @ weights]).astype(np.float32)


def _words(graph: Graph, texts: Sequence[str]) -> list[str]:
    """The commonest of the encoder's vocabulary that are written with these texts' letters."""
    letters, ids = {c for text in texts for c in text if c.isalpha()}, graph.windows.tokenizer.vocabulary()
    words = (piece.lstrip("▁Ġ") for piece in sorted(ids, key=ids.__getitem__))
    return [word for word in words if word and letters.issuperset(word)][:_N_WORDS] or ["a"]
