"""Paper A's main task: a linear head, with softmax for one label a text and sigmoids for several."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from shiwake.lib import config
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.methods.base import Loss
from shiwake.lib.rule import Targets

_MOST_REFITTED_ROWS = 5000
_ENOUGH_EXAMPLES = 100  # a label with fewer counts as if it had these, or as many as its rivals have
_PENALTY = 0.05  # on the squared weights, for vectors of unit spread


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

    def finish(self, vectors: Callable[[], Tensor]) -> None:
        """Solves for the head on the tuned vectors: a small file's few steps never give a rare label."""
        if len(self.targets.set_ids) > _MOST_REFITTED_ROWS:
            return
        inputs, truth = vectors(), torch.tensor(self.targets.sets[self.targets.set_ids]).float()
        centre, spread = inputs.mean(0), inputs.std(0, correction=0).norm().clamp(min=1e-6)
        inputs, n_with = (inputs - centre) / spread, truth.sum(0).clamp(min=1)
        n_rivals = len(truth) - n_with if self.targets.multi_label else n_with.max()
        emphasis = (n_rivals.clamp(max=_ENOUGH_EXAMPLES) / n_with).clamp(min=1)
        weight, bias = (torch.zeros(p.shape, requires_grad=True) for p in self.linear.parameters())
        solver = torch.optim.LBFGS(
            [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
        )

        def cost() -> Tensor:
            solver.zero_grad()
            logits = inputs @ weight.T + bias
            if self.targets.multi_label:
                total = binary_cross_entropy_with_logits(logits, truth, pos_weight=emphasis, reduction="sum")
            else:
                total = cross_entropy(logits, truth, emphasis, reduction="sum")
            total = total + _PENALTY * weight.square().sum()
            total.backward()
            return total

        solver.step(cost)
        self.linear.load_state_dict({"weight": weight / spread, "bias": bias - weight @ centre / spread})

    def head(self) -> Vectors:
        return torch.cat([self.linear.weight.T, self.linear.bias[None]]).detach().cpu().numpy()
