"""PReLU and ELU, in one pass with the bias before them."""

from typing import Any

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import floats
from .memory import new_floats

_BANDS = 32


class _Rectify(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, slopes: Tensor, exponential: bool) -> Tensor:
        """ELU's gradient follows from its output, so it can overwrite x. PReLU's needs the input."""
        ctx.exponential, out = exponential, x if exponential else new_floats(*x.shape, device=x.device)
        backend.rectify(x, bias, slopes, exponential, out)
        ctx.mark_dirty(*[x] * exponential)
        ctx.save_for_backward(x, bias, slopes)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_x = new_floats(*gradient.shape, device=gradient.device)
        for_bias, for_slopes = gradient.new_zeros(2, _BANDS, gradient.shape[1])
        backend.rectify_gradient(*ctx.saved_tensors, ctx.exponential, floats(gradient), for_x, for_bias, for_slopes)
        return for_x, for_bias.sum(0), for_slopes.sum(0), None


def _rectify(x: Tensor, bias: Tensor | None, slopes: Tensor, exponential: bool) -> Tensor:
    bias = torch.zeros_like(slopes) if bias is None else bias
    if not x.shape[1:] == bias.shape == slopes.shape:
        raise ValueError(f"a bias of {tuple(bias.shape)} and slopes of {tuple(slopes.shape)} for {tuple(x.shape)}")
    return _Rectify.apply(floats(x), floats(bias), floats(slopes), exponential)


def prelu(x: Tensor, slopes: Tensor, bias: Tensor | None = None) -> Tensor:
    """PReLU of x + bias, for (n, d) x and a slope for each column."""
    return _rectify(x, bias, slopes, exponential=False)


def elu_(x: Tensor, bias: Tensor | None = None) -> Tensor:
    """ELU of x + bias, for (n, d) x, which it may overwrite."""
    return _rectify(x, bias, x.new_ones(x.shape[1]), exponential=True)
