"""Two column scalings with an activation between them, in one pass."""

from typing import Any, Literal

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import Matrix, SparseMatrix, floats
from .memory import new_floats

_BANDS = 32


class _Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, before: Tensor, after: Tensor, use_tanh: bool) -> Tensor:
        ctx.save_for_backward(x, before, after)
        ctx.use_tanh, out = use_tanh, new_floats(*x.shape, device=x.device)
        backend.gate(x, before, after, use_tanh, out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, before, after = ctx.saved_tensors
        for_before, for_after = x.new_zeros(2, _BANDS, x.shape[1])
        backend.gate_gradient(x, before, ctx.use_tanh, floats(gradient), for_before, for_after)
        return None, for_before.sum(0) * after, for_after.sum(0), None


def gate_columns(x: Matrix, before: Tensor, after: Tensor, activation: Literal["relu", "tanh"]) -> Matrix:
    """after * activation(before * x) for (n, f) data and two (f,) weights, which alone get gradients."""
    if not before.shape == after.shape == (x.shape[1],):
        raise ValueError(f"{x.shape[1]} columns, but weights of shapes {tuple(before.shape)} and {tuple(after.shape)}")
    if not isinstance(x, SparseMatrix):
        return _Gate.apply(floats(x.to_dense().detach()), floats(before), floats(after), activation == "tanh")
    inner = x.values.detach() * before.index_select(0, x.pattern.indices)
    return x.with_values(getattr(inner, activation)() * after.index_select(0, x.pattern.indices))
