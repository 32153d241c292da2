"""A contrastive stage on unlabelled texts: each must pick out its own altered copy from the batch."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from shiwake.lib.altering import augment
from shiwake.lib.encoders.base import Encoder
from shiwake.lib.loop import Encode, Objective
from shiwake.lib.methods.supcon import contrast
from shiwake.lib.rows import Ints


class Unsupervised(Objective):
    """SimCSE (Gao et al., EMNLP 2021), whose two views differ by dropout, with augmentation besides."""

    stage = "Training on unlabelled texts"

    def __init__(self, encoder: Encoder, texts: Sequence[str], temperature: float, seed: int) -> None:
        super().__init__()
        self.texts, self.tokenize, self.temperature = texts, encoder.tokenize, temperature
        self.tokens, self.rng = encoder.tokenize(texts), random.Random(seed)

    def forward(self, encode: Encode, batch: Ints) -> Tensor:
        altered = self.tokenize([augment(self.texts[i], self.rng) for i in batch])
        vectors = encode([*(self.tokens[i] for i in batch), *altered])
        return contrast(vectors, torch.arange(len(batch), device=vectors.device).repeat(2), self.temperature)

    def metrics(self, loss: float) -> dict[str, float]:
        return {"unlabelled_loss": loss}
