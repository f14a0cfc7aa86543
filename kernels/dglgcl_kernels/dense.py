"""Dense products and layers, into reused memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from .cpu import dense
from .memory import new_floats

_bfloat16 = ContextVar("bfloat16", default=False)


@contextmanager
def rounding_factors(bfloat16: bool = True) -> Iterator[None]:
    """Like torch's autocast, but all tensors stay float32: a large product may round its factors to bfloat16."""
    token = _bfloat16.set(bfloat16)
    try:
        yield
    finally:
        _bfloat16.reset(token)


def product(a: Tensor, b: Tensor, out: Tensor | None = None, add: bool = False) -> Tensor:
    """a @ b without gradient, into `out` or added to it."""
    out = new_floats(len(a), b.shape[1], device=a.device) if out is None else out
    return dense.product(a, b, out, add, _bfloat16.get())


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, bias_scales: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight, bias, bias_scales)
        if bias is None:
            return product(x, weight)
        out = new_floats(len(x), weight.shape[1], device=x.device)
        return product(
            x, weight, out.copy_(bias) if bias_scales is None else torch.outer(bias_scales, bias, out=out), True
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, bias_scales = ctx.saved_tensors
        for_x, for_weight, for_bias, for_scales = ctx.needs_input_grad
        return (
            product(gradient, weight.T) if for_x else None,
            product(x.T, gradient) if for_weight else None,
            (x.new_ones(len(x)) if bias_scales is None else bias_scales) @ gradient if for_bias else None,
            gradient @ bias if for_scales else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, bias_scales: Tensor | None = None) -> Tensor:
    """(n, f) times (f, d), plus bias_scales[i] * bias in row i."""
    return _Linear.apply(x, weight, bias, bias_scales)
