"""Data parallelism. Each function does nothing unless a process group is up, as Ray Train sets one up."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from shiwake.lib.rows import Ints


def n_workers() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def is_first_worker() -> bool:
    return n_workers() == 1 or dist.get_rank() == 0


def my_share(batch: Ints) -> Ints:
    """This worker's part of a batch. Parts are equal in size, the first rows repeating if need be."""
    n = n_workers()
    return batch if n == 1 else np.resize(batch, (n, -(-len(batch) // n)))[dist.get_rank()]


def from_all_workers(rows: Tensor) -> Tensor:
    if n_workers() == 1:
        return rows
    parts = [torch.empty_like(rows) for _ in range(n_workers())]
    dist.all_gather(parts, rows.contiguous())
    return torch.cat(parts)


def average_gradients(parameters: Sequence[Tensor]) -> None:
    if n_workers() == 1:
        return
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    dist.all_reduce(flat.div_(n_workers()))
    for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = gradient.view_as(parameter)
