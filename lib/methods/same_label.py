"""Paper A's auxiliary task: of n candidates, pick the one that has the text's label."""

import torch
from torch import Tensor

_ABSENT = -1e9  # finite, so that a row with nothing left has a zero gradient and not NaN


def same_label_loss(products: Tensor, present: Tensor) -> Tensor:
    """Equation 9, averaged over the texts that have a right candidate and a wrong one.

    products: (batch, n), each text's dot products with its candidates, the right one first.
    present: (batch, n), False where no such candidate exists.
    """
    products = products.masked_fill(~present, _ABSENT)
    total = products.logsumexp(1, keepdim=True)
    # log(1 - p) from the other candidates' mass: dot products in the hundreds make p exactly 1.
    itself = torch.eye(products.shape[1], dtype=torch.bool, device=products.device)
    log_not = products[:, None].masked_fill(itself, _ABSENT).logsumexp(2) - total
    losses = total[:, 0] - products[:, 0] - (log_not * present)[:, 1:].sum(1)
    usable = present[:, 0] & present[:, 1:].any(1)
    return losses[usable].sum() / usable.sum().clamp(min=1)


def in_batch_candidates(vectors: Tensor, set_ids: Tensor, n: int, *, hard: bool) -> tuple[Tensor, Tensor]:
    """Drawn at random or, if hard, the least like right candidate and the most like wrong ones."""
    products = vectors @ vectors.T
    same = set_ids[:, None] == set_ids
    is_right, is_wrong = same.clone().fill_diagonal_(False), ~same
    preference = products.detach() if hard else torch.rand_like(products)
    right = (-preference).masked_fill(~is_right, _ABSENT).argmax(1, keepdim=True)
    wrong = preference.masked_fill(~is_wrong, _ABSENT).topk(min(n - 1, len(vectors))).indices
    present = torch.cat([is_right.gather(1, right), is_wrong.gather(1, wrong)], dim=1)
    return products.gather(1, torch.cat([right, wrong], dim=1)), present
