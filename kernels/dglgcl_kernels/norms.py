"""Batch normalisation, with the bias and the ReLU before it in the same passes."""

from typing import Any

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import floats
from .memory import new_floats

NORM_EPSILON = 1e-5


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, scale: Tensor, shift: Tensor, relu: bool, moments: Tensor) -> Tensor:
        out, own_moments = new_floats(*x.shape, device=x.device), torch.empty_like(moments)
        backend.batch_norm(x, bias, scale, shift, relu, NORM_EPSILON, own_moments, out)
        moments.copy_(own_moments)
        ctx.relu = relu
        ctx.save_for_backward(x, scale, own_moments)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_x, for_vectors = (
            new_floats(*gradient.shape, device=gradient.device),
            gradient.new_empty(3, gradient.shape[1]),
        )
        x, scale, moments = ctx.saved_tensors
        backend.batch_norm_gradient(x, scale, moments, ctx.relu, NORM_EPSILON, floats(gradient), for_x, for_vectors)
        return for_x, *for_vectors, None, None


def batch_norm_(x: Tensor, bias: Tensor, scale: Tensor, shift: Tensor, moments: Tensor, relu: bool = False) -> Tensor:
    """scale * standardised(v) + shift, for v = x + bias or its ReLU, by the columns' own statistics.

    It overwrites the (n, d) x, which nothing else may need, and puts the means and variances in the (2, d) `moments`.
    """
    if not x.shape[1:] == bias.shape == scale.shape == shift.shape or moments.shape != (2, *bias.shape):
        raise ValueError(f"the vectors of a batch norm do not fit {tuple(x.shape)}")
    return _BatchNorm.apply(*map(floats, (x, bias, scale, shift)), relu, moments)
