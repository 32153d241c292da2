"""The interface that the training loop and the saved model need of an encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from shiwake.lib.config import Config, Recipe
from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.tokens import Embedded, Tokens, by_length


class Encoder(nn.Module):
    dim: int
    mixed_precision = False  # whether training gains from bfloat16
    cpu_batch_tokens = 2048  # embedded at once

    @classmethod
    def build(cls, config: Config, texts: Sequence[str], fetch: Fetch) -> Self:
        """An untuned encoder for the cleaned training texts."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From what save wrote, with no other file, no network and no pickle."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        raise NotImplementedError

    def recipe(self, n_rows: int) -> Recipe:
        """How to train this encoder on that many texts."""
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        raise NotImplementedError

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        """(len(batch), dim), on the encoder's device. A row of zeros marks a text with no known word."""
        raise NotImplementedError

    def training_length(self, tokens: Tokens) -> int:
        """How many of the tokens one training step reads."""
        return tokens.length

    def attention(self, text: str) -> list[tuple[str, float]] | None:
        """The text's words with weights that sum to 1, for an encoder that pools by attention."""
        return None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def embed(self, texts: Sequence[str]) -> Embedded:
        return self.embed_tokens(self.tokenize(texts))

    @torch.no_grad()
    def embed_tokens(self, tokens: Sequence[Tokens]) -> Embedded:
        self.eval()
        vectors = np.empty((len(tokens), self.dim), dtype=np.float32)
        budget = 32768 if self.device.type == "cuda" else self.cpu_batch_tokens
        # By default cuDNN runs a GRU in TF32, which a CPU cannot repeat.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for batch in by_length([t.length for t in tokens], budget, slack=0.2):
                vectors[batch] = self([tokens[i] for i in batch]).float().cpu().numpy()
        return Embedded(vectors, np.array([t.truncated for t in tokens], dtype=bool))


def best_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def pad(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Ids (n, longest) and the mask that is True where they are real."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, value, dtype=np.int64)
    ids[mask] = np.concatenate(rows)
    return torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device)
