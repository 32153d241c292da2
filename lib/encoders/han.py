"""Hierarchical attention network (Yang et al., NAACL 2016): words make sentences, and those the text."""

import math
from itertools import chain

import torch
from torch import Tensor, nn

from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.recurrent import Recurrent, run_gru
from shiwake.lib.encoders.word_encoder import NOTHING, Shape


class Han(Recurrent):
    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__(reader, shape)
        self.sentence_gru = nn.GRU(self.dim, self.dim // 2, bidirectional=True)
        self.word_attention, self.sentence_attention = _Attention(self.dim), _Attention(self.dim)

    def passages(self, text: str) -> tuple[list[list[str]], bool]:
        return self.reader.sentences(text)

    def pool(self, states: Tensor, mask: Tensor, n_windows: Tensor) -> Tensor:
        return self._attend(states, mask, n_windows)[0]

    @torch.no_grad()
    def attention(self, text: str) -> list[tuple[str, float]] | None:
        """A word's weight in its sentence, times that sentence's weight in the text."""
        self.eval()
        (tokens,) = self.tokenize([text])
        if tokens.windows == [[NOTHING]]:
            return None
        states, mask = self.read([tokens])
        _, of_words, of_sentences = self._attend(states, mask, torch.tensor([len(states)]))
        weights = (of_words * of_sentences.T)[mask].tolist()
        return list(zip(chain.from_iterable(self.passages(text)[0]), weights, strict=True))

    def _attend(self, states: Tensor, mask: Tensor, n_sentences: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sentences, of_words = self.word_attention(states, mask)
        texts, of_sentences = self.sentence_attention(*run_gru(self.sentence_gru, sentences, n_sentences))
        return texts, of_words, of_sentences


class _Attention(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(dim, dim), nn.Tanh(), nn.Linear(dim, 1, bias=False))

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The weighted mean (n, dim) of states (n, longest, dim), and the weights (n, longest)."""
        scores = states.new_full(mask.shape, -math.inf).masked_scatter(mask, self.score(states[mask]))
        weights = scores.softmax(1)
        return (weights[:, None] @ states)[:, 0], weights
