"""A cheaper dropout for a CPU, where torch draws 64 random bits for each element, on one thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_LEVELS = 1 << 16


class QuickDropout(TorchFunctionMode):
    """Within the block, dropout spends 16 bits on an element."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return (_dropout if func is torch.nn.functional.dropout else func)(*args, **kwargs or {})


def _dropout(values: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if not training or not 0 < p < 1:
        return torch.dropout(values, p, training)
    n = values.numel()
    bits = torch.empty(-(-n // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    is_kept = bits[:n].view(values.shape) >= round(p * _LEVELS) - _LEVELS // 2
    return values * is_kept.view(torch.uint8).to(values.dtype).div_(1 - p)
