"""AdaCos (Zhang et al., CVPR 2019): a cosine softmax whose scale follows the batch."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiwake.lib import config
from shiwake.lib.methods.base import AngularLoss
from shiwake.lib.rule import Targets
from shiwake.lib.workers import from_all_workers


class AdaCos(AngularLoss):
    scale: Tensor

    def __init__(self, dim: int, targets: Targets, options: config.Loss) -> None:
        super().__init__(dim, targets, options)
        # The floor: the paper's start is 0 for two classes, and on text its scale sinks towards 1.
        start = math.sqrt(2) * math.log(max(1, len(self.directions) - 1))
        self.register_buffer("scale", torch.tensor(max(start, options.min_scale)))

    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        cosines, is_own = self.cosines(vectors, set_ids)
        if self.training:
            with torch.no_grad():
                others = (self.scale * cosines).masked_fill(is_own, -math.inf).logsumexp(1)
                others, own = from_all_workers(torch.stack([others, cosines[is_own]], dim=1)).T
                log_b = others.logsumexp(0) - math.log(len(others))
                angle = own.clamp(-1, 1).acos().quantile(0.5).clamp(max=math.pi / 4)
                # The ceiling stops a runaway when all vectors start out alike, as an untuned BERT's do.
                self.scale = (log_b / angle.cos()).clamp(max=64).clamp(min=self.options.min_scale)
        return cross_entropy(self.scale * cosines, set_ids)

    def metrics(self) -> dict[str, float]:
        return {"scale": float(self.scale)}
