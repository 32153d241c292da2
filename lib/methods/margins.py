"""Cosine softmaxes with a fixed scale, in which a text's own class must win by a margin."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiwake.lib.methods.base import AngularLoss


class CosFace(AngularLoss):
    """Wang et al., CVPR 2018: the margin is taken off the cosine."""

    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        cosines, is_own = self.cosines(vectors, set_ids)
        return cross_entropy(self.options.scale * (cosines - self.options.margin * is_own), set_ids)


class ArcFace(AngularLoss):
    """Deng et al., CVPR 2019: the margin is added to the angle, in radians."""

    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        cosines, is_own = self.cosines(vectors, set_ids)
        # acos has an infinite slope at ±1, and past π the cosine would rise again.
        widened = (cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos() + self.options.margin).clamp(max=math.pi)
        return cross_entropy(self.options.scale * torch.where(is_own, widened.cos(), cosines), set_ids)
