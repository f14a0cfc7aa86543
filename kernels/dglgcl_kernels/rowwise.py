"""Fused activation and dropout, row normalisation, and seeded masks."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import LazyRows, Matrix, SparseMatrix, floats, squared_norms, take_rows
from .memory import new_floats

_M = TypeVar("_M", bound=Matrix)
_BANDS = 32


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, bias_scales: Tensor, rate: float, seed: int) -> Tensor:
        backend.relu_dropout(x, bias, bias_scales, rate, seed)
        ctx.rate = rate
        ctx.mark_dirty(x)
        ctx.save_for_backward(x, bias, bias_scales)  # The zeros of x are the mask.
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_x, for_scales = new_floats(*gradient.shape, device=gradient.device), gradient.new_empty(len(gradient))
        for_bias = gradient.new_zeros(_BANDS, gradient.shape[1])
        backend.relu_dropout_gradient(*ctx.saved_tensors, floats(gradient), ctx.rate, for_x, for_bias, for_scales)
        return for_x, for_bias.sum(0), for_scales, None, None


def relu_dropout_(
    x: Tensor, rate: float = 0.0, seed: int = 0, bias: Tensor | None = None, bias_scales: Tensor | None = None
) -> Tensor:
    """dropout(relu(x + bias_scales[i] * bias in row i)) of an (n, d) matrix, in one pass that may overwrite x.

    The mask depends on the seed and the position alone.
    """
    if not 0 <= rate < 1:
        raise ValueError(f"rate must be at least 0 and below 1, not {rate}")
    bias = x.new_zeros(x.shape[1]) if bias is None else bias
    bias_scales = x.new_ones(len(x)) if bias_scales is None else bias_scales
    if (*bias_scales.shape, *bias.shape) != x.shape:
        raise ValueError(f"a bias of {len(bias)} with {len(bias_scales)} scales does not fit {tuple(x.shape)}")
    return _ReluDropout.apply(floats(x), floats(bias), floats(bias_scales), float(rate), seed)


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        unit, scales = new_floats(*x.shape, device=x.device), x.new_empty(len(x))
        backend.unit_rows(floats(x), unit, scales)
        ctx.save_for_backward(unit, scales)
        return unit

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        out = new_floats(*gradient.shape, device=gradient.device)
        unit, scales = ctx.saved_tensors
        backend.unit_rows_gradient(unit, scales, floats(gradient), out)
        return out


def inverse_sqrt(x: Tensor) -> Tensor:
    """x^-1/2, with a value and a gradient of zero where x is (nearly) zero."""
    return torch.where(x > 1e-20, x, torch.inf).rsqrt()


def unit_rows(x: _M) -> _M:
    """Scale each row to length one. A zero row stays zero and gets no gradient."""
    if isinstance(x, SparseMatrix):
        return x * inverse_sqrt(squared_norms(x)).index_select(0, x.pattern.rows)  # type: ignore[return-value]
    return x.then(unit_rows) if isinstance(x, LazyRows) else _UnitRows.apply(x)  # type: ignore[return-value]


def take_columns(x: Tensor | LazyRows, rows: Tensor | None, columns: Tensor) -> Tensor:
    """x[rows][:, columns] in one pass, without gradient. `None` stands for all rows."""
    if isinstance(x, LazyRows):
        x, rows = take_rows(x, rows).to_dense(), None
    out = new_floats(len(x if rows is None else rows), len(columns), device=x.device)
    backend.take_columns(floats(x), rows, columns, out)
    return out


def keep_mask(count: int, rate: float, seed: int, device: torch.device | None = None) -> Tensor:
    """Booleans, each false with probability `rate`."""
    out = torch.empty(count, dtype=torch.bool, device=device)
    backend.keep_mask(float(rate), seed, out)
    return out
