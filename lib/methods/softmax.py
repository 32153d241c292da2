"""Paper A's main task: a linear head, with softmax for one label a text and sigmoids for several."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from shiwake.lib import config
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.methods.base import Loss
from shiwake.lib.rule import Targets


class Softmax(Loss):
    sets: Tensor

    def __init__(self, dim: int, targets: Targets, options: config.Loss) -> None:
        super().__init__(dim, targets, options)
        self.linear = nn.Linear(dim, targets.sets.shape[1])
        self.register_buffer("sets", torch.tensor(targets.sets), persistent=False)
        if targets.multi_label:  # from each label's base rate, or the first epochs only learn to say no
            rate = (targets.sets[targets.set_ids].sum(0) + 1) / (len(targets.set_ids) + 2)
            self.linear.bias.data.copy_(torch.tensor(rate).logit())

    def forward(self, vectors: Tensor, set_ids: Tensor) -> Tensor:
        logits = self.linear(vectors)
        if not self.targets.multi_label:
            return cross_entropy(logits, set_ids)
        losses = binary_cross_entropy_with_logits(logits, self.sets[set_ids].float(), reduction="none")
        return losses.sum(1).mean()

    def head(self) -> Vectors:
        return torch.cat([self.linear.weight.T, self.linear.bias[None]]).detach().cpu().numpy()
