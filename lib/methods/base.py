"""The interface of a supervised loss."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from shiwake.lib import config
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.rule import Targets


class Loss(nn.Module):
    def __init__(self, dim: int, targets: Targets, options: config.Loss) -> None:
        super().__init__()
        self.dim, self.targets, self.options = dim, targets, options

    def start(self, centroids: Callable[[], Tensor]) -> None:
        """Called before training; centroids gives each class's mean direction, (n_classes, dim)."""

    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        """The batch's mean loss in nats. vectors: (batch, dim), float32, of any length."""
        raise NotImplementedError

    def finish(self, vectors: Callable[[], Tensor]) -> None:
        """Called after training, unless it stopped on a score; vectors gives every row's, (n_rows, dim)."""

    def head(self) -> Vectors | None:
        """(dim + 1, n_classes) with the bias last, if the loss decides the class itself."""
        return None

    def metrics(self) -> dict[str, float]:
        return {}


class AngularLoss(Loss):
    """Compares a vector with one learned direction for each class."""

    def __init__(self, dim: int, targets: Targets, options: config.Loss) -> None:
        super().__init__(dim, targets, options)
        self.directions = nn.Parameter(torch.zeros(targets.sets.shape[1], dim))

    def start(self, centroids: Callable[[], Tensor]) -> None:
        self.directions.data.copy_(centroids())

    def cosines(self, vectors: Tensor, label_ids: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n_classes), and the mask of each row's own class."""
        cosines = normalize(vectors) @ normalize(self.directions).T
        return cosines, label_ids[:, None] == torch.arange(len(self.directions), device=label_ids.device)
