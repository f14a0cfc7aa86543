"""`index_select` along the first dimension. On the CPU it prefetches, and uses all threads for a vector too."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cpu import gathering
from .memory import new_floats

_LEAST_VALUES = 2**14


def _gathered(x: Tensor, ids: Tensor) -> Tensor:
    words = x.view(torch.float32)
    out = new_floats(len(ids), *words.shape[1:], device=x.device)
    copy = gathering.gather_values if x.ndim == 1 else gathering.gather_rows
    copy(words, ids.contiguous(), out, outside := np.zeros(1, bool))
    if outside[0]:
        raise IndexError(f"an index is outside 0 to {len(x) - 1}")
    return out.view(x.dtype)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ids: Tensor) -> Tensor:
        ctx.ids, ctx.shape = ids, x.shape
        return _gathered(x, ids)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        sums = new_floats(*ctx.shape, device=gradient.device).zero_()
        gathering.scatter_add(gradient.contiguous().view(-1), ctx.ids, sums.view(-1), sums[0].numel())
        return sums, None


def _has_even_halves(x: Tensor) -> bool:
    return x.dtype == torch.float16 and x.ndim == 2 and not x.shape[1] % 2


def gather(x: Tensor, ids: Tensor) -> Tensor:
    """x[ids], for a vector or a matrix."""
    suits = x.is_cpu and x.is_contiguous() and x.numel() and (x.element_size() == 4 or _has_even_halves(x))
    if not suits or ids.numel() * x.stride(0) < _LEAST_VALUES:
        return x.index_select(0, ids)
    return _Gather.apply(x, ids) if x.requires_grad else _gathered(x, ids)
