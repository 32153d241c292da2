"""Gives an encoder its int8 graphs, if they decide nearly as float32 does."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shiwake.lib.calibration import Calibration
from shiwake.lib.encoders.graph import EARLY, INT8, Graph
from shiwake.lib.encoders.tokens import Embedder, Vectors, embed_all
from shiwake.lib.held_out import HeldOut
from shiwake.lib.metrics import Flags
from shiwake.lib.rule import Decided, Rule

MAX_DISAGREEMENT = 0.02
_N_RANGE_TEXTS, _N_PROBES = 256, 500
_STAGE = "Checking int8"


class ScoringPath(NamedTuple):
    """How one way of running the encoder sees the held-out rows."""

    embedder: Embedder
    vectors: Vectors
    decided: Decided
    calibration: Calibration


def add_int8(
    folder: Path, cleaned: Sequence[str], rule: Rule, held_out: HeldOut, float32: ScoringPath
) -> tuple[ScoringPath | None, float]:
    """The path, unless it fails its check, and the share of decisions that it changes. No label is used."""
    from shiwake.lib.encoders.export import export_int8

    rng, rate = np.random.default_rng(held_out.config.seed), held_out.config.false_reject
    sample = [cleaned[i] for i in rng.permutation(rule.rows)[:_N_PROBES]]
    export_int8(folder, sample[:_N_RANGE_TEXTS])
    graph = Graph(folder / INT8)
    vectors = embed_all(graph, [cleaned[i] for i in held_out.positions], _STAGE)
    decided = rule.decide(vectors, ~held_out.known)
    int8 = ScoringPath(graph, vectors, decided, held_out.calibrate(decided))
    # Known texts seldom come near the threshold, as a dump's do. Clipped ones stand in for those.
    clipped = [text[: max(1, 2 * len(text) // 3)] for text in sample]

    def outcomes(path: ScoringPath) -> Flags:
        """(n, n_classes + 1): the labels given, and last whether the text is accepted at all."""
        both = Decided.joined([path.decided, rule.decide(embed_all(path.embedder, clipped, _STAGE))])
        accepted = (both.novelty <= path.calibration.threshold(rate))[:, None]
        return np.hstack([both.chosen(held_out.multi_label) & accepted, accepted])

    disagreement = float((outcomes(float32) != outcomes(int8)).any(1).mean())
    if disagreement <= MAX_DISAGREEMENT:
        return int8, disagreement
    for name in INT8, EARLY:
        (folder / name).unlink()
    return None, disagreement
