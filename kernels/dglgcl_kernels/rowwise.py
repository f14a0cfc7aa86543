"""Fused activation and dropout, row normalisation, and seeded masks."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from .cpu import rowwise as cpu
from .matrix import SparseMatrix, floats, squared_norms
from .memory import new_floats

_M = TypeVar("_M", bound=Tensor | SparseMatrix)


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        out = new_floats(*x.shape)
        cpu.relu_dropout(floats(x), rate, seed, out)
        ctx.rate = rate
        ctx.save_for_backward(out)  # Its zeros are the mask.
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        out = new_floats(*gradient.shape)
        cpu.relu_dropout_gradient(*ctx.saved_tensors, floats(gradient), ctx.rate, out)
        return out, None, None


def relu_dropout(x: Tensor, rate: float = 0.0, seed: int = 0) -> Tensor:
    """dropout(relu(x)) of an (n, d) matrix in one pass. The mask depends on the seed and the position alone."""
    if not 0 <= rate < 1:
        raise ValueError(f"rate must be at least 0 and below 1, not {rate}")
    return _ReluDropout.apply(x, float(rate), seed)


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        unit, scales = new_floats(*x.shape), x.new_empty(len(x))
        cpu.unit_rows(floats(x), unit, scales)
        ctx.save_for_backward(unit, scales)
        return unit

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        out = new_floats(*gradient.shape)
        cpu.unit_rows_gradient(*ctx.saved_tensors, floats(gradient), out)
        return out


def inverse_sqrt(x: Tensor) -> Tensor:
    """x^-1/2, with a value and a gradient of zero where x is (nearly) zero."""
    return torch.where(x > 1e-20, x, torch.inf).rsqrt()


def unit_rows(x: _M) -> _M:
    """Scale each row to length one. A zero row stays zero and gets no gradient."""
    if isinstance(x, SparseMatrix):
        return x * inverse_sqrt(squared_norms(x)).index_select(0, x.pattern.rows)  # type: ignore[return-value]
    return _UnitRows.apply(x)


def take_columns(x: Tensor, rows: Tensor | None, columns: Tensor) -> Tensor:
    """x[rows][:, columns] in one pass, without gradient. `None` stands for all rows."""
    rows = torch.arange(len(x)) if rows is None else rows
    for ids, size in zip((rows, columns), x.shape, strict=True):
        if len(ids) and not 0 <= ids.min() <= ids.max() < size:
            raise IndexError(f"an index is outside the shape {tuple(x.shape)}")
    out = new_floats(len(rows), len(columns))
    cpu.take_columns(floats(x), rows.int().contiguous(), columns.int().contiguous(), out)
    return out


def keep_mask(count: int, rate: float, seed: int) -> Tensor:
    """Booleans, each false with probability `rate`."""
    out = torch.empty(count, dtype=torch.bool)
    cpu.keep_mask(float(rate), seed, out)
    return out
