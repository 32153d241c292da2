"""A bidirectional GRU over fixed word vectors, which bigru and han each pool in their own way."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, layer_norm
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from shiwake.lib.config import Config, Recipe
from shiwake.lib.encoders import Fetch, resolve_encoder, word_vectors
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.tokens import Tokens, cut
from shiwake.lib.encoders.word_encoder import NOTHING, Shape, WordEncoder

_DIM, _WINDOW_WORDS, _LONGEST_SPELT = 256, 128, 30


class Recurrent(WordEncoder):
    """In its tokens a word is an id, followed by negated ids if it had to be spelt with several words."""

    table: Tensor

    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__(reader, shape)
        # Fixed, so that a word that training never saw still lies among the words that it did.
        self.register_buffer("table", torch.empty(1 + len(shape.words), shape.word_dim))
        self.dropout = nn.Dropout(shape.dropout)
        self.word_gru = nn.GRU(shape.word_dim, shape.dim // 2, bidirectional=True)

    @classmethod
    def build(cls, config: Config, texts: Sequence[str], fetch: Fetch) -> Self:
        wanted = config.embedding
        reader = Reader.for_texts(texts, wanted)
        counts = Counter(chain.from_iterable(reader.all_words(texts)))
        source = wanted.vectors or resolve_encoder("auto", texts)
        found = word_vectors.pretrained(source, counts, wanted.max_words, fetch)
        words, table = word_vectors.as_table(counts, found)
        missing = [i for i, word in enumerate(counts, 1) if word not in found]
        table[missing] = np.random.default_rng(config.seed).normal(0, table.std(), table[missing].shape)
        shape = Shape(
            words=words,
            dim=wanted.dim or _DIM,
            dropout=wanted.dropout,
            word_dim=table.shape[1],
            window_words=wanted.window_tokens or _WINDOW_WORDS,
        )
        encoder = cls(reader, shape)
        encoder.table.copy_(torch.from_numpy(table))
        return encoder

    def recipe(self, n_rows: int) -> Recipe:
        batch_size = 32 if n_rows < 20_000 else 64
        return Recipe(
            epochs=min(30, max(4, math.ceil(1000 * batch_size / n_rows))),
            batch_size=batch_size,
            batch_tokens=8192,
            learning_rate=3e-3,
            head_learning_rate=3e-3,
            weight_decay=0.01,
            schedule="linear",
            patience=0,
        )

    def passages(self, text: str) -> tuple[list[list[str]], bool]:
        """The runs of words that the word GRU reads apart, and whether the text goes on."""
        raise NotImplementedError

    def pool(self, states: Tensor, mask: Tensor, n_windows: Tensor) -> Tensor:
        """(n_texts, dim), from states (all windows, longest, dim), their mask, and each text's windows."""
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        result = []
        for passages, truncated in map(self.passages, texts):
            windows = [[NOTHING]]
            if any(word in self.ids for words in passages for word in words):
                parts = (part for words in passages for part in cut(words, self.shape.window_words))
                windows = [list(chain.from_iterable(map(self._spell, part))) for part in parts]
            result.append(Tokens(windows, truncated))
        return result

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        n_windows = torch.tensor([len(tokens.windows) for tokens in batch])
        readable = torch.tensor([tokens.windows != [[NOTHING]] for tokens in batch], device=self.device)
        # No dropout on the result: it would swamp the dot products that the same-label term compares.
        vectors = self.pool(*self.read(batch), n_windows)
        return vectors * readable[:, None]

    def read(self, batch: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """The state at each word of each window, (all windows, longest, dim), and the mask of real words."""
        windows = [window for tokens in batch for window in tokens.windows]
        ids = torch.tensor(list(chain.from_iterable(windows)), device=self.device)
        vectors = embedding_bag(ids.abs(), self.table, (ids >= 0).nonzero()[:, 0], mode="mean")
        lengths = torch.tensor([sum(i >= 0 for i in window) for window in windows])
        return run_gru(
            self.word_gru, self.dropout(layer_norm(vectors, vectors.shape[1:], eps=1e-12)), lengths
        )

    def _spell(self, word: str) -> list[int]:
        """A word with no vector is read as the mean of the longest words that it is made of."""
        if word in self.ids:
            return [self.ids[word]]
        ids: list[int] = []
        rest = word[:_LONGEST_SPELT]
        while rest:
            size = next((n for n in range(len(rest), 1, -1) if rest[:n] in self.ids), 1)
            if part := self.ids.get(rest[:size]):
                ids.append(-part if ids else part)
            rest = rest[size:]
        return ids or [NOTHING]


def run_gru(gru: nn.GRU, steps: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """steps: the sequences end to end. Gives (n, longest, dim) and its mask; padding is never read."""
    mask = (torch.arange(int(lengths.max())) < lengths[:, None]).to(steps.device)
    places = mask.flatten().cumsum(0).view_as(mask)[..., None] - 1
    order = pack_padded_sequence(places, lengths, batch_first=True, enforce_sorted=False)
    packed = PackedSequence(steps[order.data[:, 0]], *order[1:])
    return pad_packed_sequence(gru(packed)[0], batch_first=True)[0], mask
