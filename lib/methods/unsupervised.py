"""A contrastive stage on unlabelled texts: each must pick out its own altered copy from the batch."""

import random
import re
from collections.abc import Sequence

import torch
from torch import Tensor

from shiwake.lib.encoders.base import Encoder
from shiwake.lib.loop import Encode, Objective
from shiwake.lib.methods.supcon import contrast
from shiwake.lib.rows import Ints

# Words where a language has spaces; runs of one script, which come close to words, where it has none.
_PIECE = re.compile(
    "(?:[\u3041-\u309f]{1,3}|[\u30a0-\u30ff]+|[\u3400-\u9fff]{1,2}|\\S[^\\s\u3041-\u9fff]*)\\s*"
)
_CLAUSE = re.compile(r"(?<=[、。，！？])|(?<=[,.;!?] )")
_TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}
_DROPPED, _RESPELT, _ROTATED = 0.1, 0.2, 0.3


def augment(text: str, rng: random.Random) -> str:
    """Drops a few words, may start at another clause, and may spell a katakana word in hiragana."""
    clauses = _CLAUSE.split(text)
    if rng.random() < _ROTATED:
        first = rng.randrange(len(clauses))
        text = " ".join(clauses[first:] + clauses[:first])
    kept = [piece for piece in _PIECE.findall(text) if rng.random() >= _DROPPED]
    return "".join(p.translate(_TO_HIRAGANA) if rng.random() < _RESPELT else p for p in kept).strip() or text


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
