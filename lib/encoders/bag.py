"""A text as the TF-IDF weights of its terms, which tfidf and fasttext each turn into a vector."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from shiwake.lib.config import Config, Recipe
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.tokens import Tokens
from shiwake.lib.encoders.word_encoder import NOTHING, Shape, WordEncoder
from shiwake.lib.methods import find_method

_USUAL_IDF = 4


class Weights(NamedTuple):
    """A sparse matrix of texts × terms whose rows have length 1, as three arrays of equal length."""

    rows: Tensor
    ids: Tensor
    values: Tensor
    starts: Tensor  # (n_texts,), where each row begins


class Bag(WordEncoder):
    idf: Tensor
    cpu_batch_tokens = 32768

    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__(reader, shape)
        self.register_buffer("idf", torch.zeros(1 + len(shape.words)))

    def set_idf(self, n_texts_with: Counter[str], n_texts: int) -> None:
        """Smoothed, as scikit-learn has it, so that a word of no training text has a weight too."""
        counts = np.array([n_texts_with[word] for word in self.shape.words])
        self.idf[1:] = torch.from_numpy(np.log((1 + n_texts) / (1 + counts)) + 1)

    def recipe(self, n_rows: int) -> Recipe:
        # A step costs much the same whatever its size, since it updates every term's vector.
        batch_size = 32 if n_rows < 2000 else 128 if n_rows < 20_000 else 256
        return Recipe(
            epochs=min(40, max(5, math.ceil(500 * batch_size / n_rows))),
            batch_size=batch_size,
            batch_tokens=1 << 18,
            learning_rate=3e-3,
            head_learning_rate=1e-2,
            weight_decay=0.01,
            schedule="linear",
            patience=0,
        )

    def terms(self, words: list[str]) -> list[str]:
        return words

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        result, known = [], self.ids
        for words, truncated in map(self.reader.words, texts):
            is_readable = any(word in known for word in words)
            ids = list(filter(None, map(known.get, self.terms(words)))) if is_readable else [NOTHING]
            result.append(Tokens([ids], truncated))
        return result

    def weights(self, batch: Sequence[Tokens]) -> Weights:
        n, size = len(batch), len(self.idf)
        flat = np.fromiter(chain.from_iterable(tokens.windows[0] for tokens in batch), np.int64)
        cells = flat + size * np.repeat(np.arange(n), [tokens.length for tokens in batch])
        cells, counts = np.unique(cells, return_counts=True)
        arrays = *np.divmod(cells, size), counts, np.searchsorted(cells, size * np.arange(n))
        rows, ids, times, starts = (torch.from_numpy(array).to(self.device) for array in arrays)
        values = times * self.idf[ids]
        lengths = values.new_zeros(n).index_add(0, rows, values**2).sqrt().clamp(min=1e-12)
        values = torch.dropout(values / lengths[rows], self.shape.dropout, self.training)
        return Weights(rows, ids, values, starts)

    def learned(self, weights: Weights, table: Tensor) -> Tensor:
        """The weighted sum of a trained table's rows. An id past its end adds nothing."""
        _, ids, values, starts = weights
        # Adam already moves a rare term fastest. Were its IDF to count again, it would learn texts by heart.
        values = values * _USUAL_IDF / self.idf[ids].clamp(min=1) * (ids < len(table))
        return embedding_bag(
            ids.clamp(max=len(table) - 1), table, starts, mode="sum", per_sample_weights=values
        )


def is_tuned(config: Config) -> bool:
    return find_method(config.method).loss is not None
