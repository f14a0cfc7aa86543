"""Dense layers. torch does the products; this only gives them reused memory and a scaled bias."""

from typing import Any

import torch
from torch import Tensor

from .memory import new_floats


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, bias_scales: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight, bias, bias_scales)
        out = new_floats(len(x), weight.shape[1], device=x.device)
        if bias is None:
            return torch.mm(x, weight, out=out)
        if bias_scales is None:
            return torch.addmm(bias, x, weight, out=out)
        return torch.outer(bias_scales, bias, out=out).addmm_(x, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, bias_scales = ctx.saved_tensors
        for_x, for_weight, for_bias, for_scales = ctx.needs_input_grad
        return (
            torch.mm(gradient, weight.T, out=new_floats(*x.shape, device=x.device)) if for_x else None,
            x.T @ gradient if for_weight else None,
            (x.new_ones(len(x)) if bias_scales is None else bias_scales) @ gradient if for_bias else None,
            gradient @ bias if for_scales else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, bias_scales: Tensor | None = None) -> Tensor:
    """(n, f) times (f, d), plus bias_scales[i] * bias in row i."""
    return _Linear.apply(x, weight, bias, bias_scales)
