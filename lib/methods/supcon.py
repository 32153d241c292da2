"""Supervised contrastive loss (Khosla et al., NeurIPS 2020)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from shiwake.lib.methods.base import Loss


class SupCon(Loss):
    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        return contrast(vectors, set_ids, self.options.temperature)


def contrast(vectors: Tensor, ids: Tensor, temperature: float) -> Tensor:
    """Pulls together the rows with equal ids. A row with no partner in the batch adds nothing."""
    directions = normalize(vectors)
    partners = (ids[:, None] == ids).fill_diagonal_(False)
    similarity = (directions @ directions.T / temperature).fill_diagonal_(-1e9)
    surprise = similarity.logsumexp(1, keepdim=True) - similarity
    weights = partners / partners.sum(1, keepdim=True).clamp(min=1)
    return torch.sum(weights * surprise) / weights.sum().clamp(min=1)
