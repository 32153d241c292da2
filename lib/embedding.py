"""Vectors for the texts of a job's results."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiwake.lib.config import Config, Embedding
from shiwake.lib.encoders import ENCODERS, encoder_class
from shiwake.lib.encoders.tokens import Vectors, embed_all
from shiwake.lib.index import unit
from shiwake.lib.model import Model
from shiwake.lib.rule import Rule

_WORD_DIM = 768
_WIDEST, _WIDEST_IN_WORDS = 0.6, 0.85  # of the distance between unrelated texts


def embed_texts(model: Model, texts: Sequence[str]) -> Vectors:
    """As the model sees one or more texts, given as they came."""
    return embed_all(model.embedder, list(map(model.config.cleaning.apply, texts)), "Encoding")


def embed_unknown(model: Model, texts: Sequence[str]) -> tuple[Vectors, float]:
    """Unit vectors that tell new topics apart, and the mean cosine distance up to which texts share one.

    A word encoder lacks the very words that make a topic new, so TF-IDF is fitted to these texts instead.
    """
    if not reads_words(model):
        return unit(embed_texts(model, texts)), _WIDEST * _apart(model.rule)
    import torch

    wanted = Embedding(dim=_WORD_DIM, terms="content")
    cleaned = list(map(model.config.cleaning.apply, texts))
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        fitted = [*cleaned, "text"]  # it needs one word, and these texts may have none
        encoder = encoder_class("tfidf").build(Config(method="frozen", embedding=wanted), fitted, Path)
    return unit(embed_all(encoder, cleaned, "Encoding")), _WIDEST_IN_WORDS


def reads_words(model: Model) -> bool:
    return model.config.encoder in ENCODERS


def dim_of_unknown(model: Model) -> int:
    return _WORD_DIM if reads_words(model) else int(model.rule.index.vectors.shape[1])


def _apart(rule: Rule) -> float:
    """The distance between unrelated texts, up to 1. Some encoders put all texts close together."""
    some = slice(None, None, max(1, rule.index.size // 1000))
    vectors, sets = rule.index.vectors[some], rule.targets.set_ids[some]
    distances = 1 - (vectors @ vectors.T)[sets != sets[:, None]]
    return min(1.0, float(np.quantile(distances, 0.75))) if len(distances) else 1.0
