"""SpMM and SDDMM. Each is the other's gradient."""

from typing import Any

import torch
from torch import Tensor

from .dense import linear
from .dispatch import backend
from .gathering import gather
from .matrix import Matrix, SparseMatrix, floats
from .memory import new_floats
from .pattern import Pattern


def _spmm(matrix: SparseMatrix, dense: Tensor) -> Tensor:
    out = new_floats(len(matrix), dense.shape[1], device=dense.device)
    backend.spmm(matrix.pattern, floats(matrix.values), floats(dense), out)
    return out


def _sddmm(pattern: Pattern, by_row: Tensor, by_column: Tensor) -> Tensor:
    out = new_floats(pattern.num_entries, device=by_row.device)
    backend.sddmm(pattern, floats(by_row), floats(by_column), out)
    return out


class _Spmm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[1] else None)
        return _spmm(SparseMatrix(pattern, values), dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, dense = ctx.saved_tensors
        _, for_values, for_dense = ctx.needs_input_grad
        return (
            None,
            _sddmm(ctx.pattern, gradient, dense) if for_values else None,
            _spmm(SparseMatrix(ctx.pattern, values).transpose(), gradient) if for_dense else None,
        )


def spmm(matrix: SparseMatrix, dense: Tensor) -> Tensor:
    """(r, c) sparse times (c, d) dense, with gradients for the values and the dense side."""
    if dense.ndim != 2 or len(dense) != matrix.shape[1]:
        raise ValueError(f"cannot multiply shapes {matrix.shape} and {tuple(dense.shape)}")
    return _Spmm.apply(matrix.pattern, matrix.values, dense)


def matmul(matrix: Matrix, dense: Tensor, bias: Tensor | None = None) -> Tensor:
    """matrix @ dense + bias, for either kind of matrix."""
    if not isinstance(matrix, SparseMatrix):
        return linear(matrix.to_dense(), dense, bias)
    return spmm(matrix, dense) if bias is None else spmm(matrix, dense).add_(bias)


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pattern, by_row: Tensor, by_column: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(by_row, by_column)
        return _sddmm(pairs, by_row, by_column)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (by_row, by_column), weights = ctx.saved_tensors, SparseMatrix(ctx.pairs, gradient.contiguous())
        _, for_rows, for_columns = ctx.needs_input_grad
        return (
            None,
            _spmm(weights, by_column) if for_rows else None,
            _spmm(weights.transpose(), by_row) if for_columns else None,
        )


def pair_scores(pairs: Pattern, by_row: Tensor, by_column: Tensor) -> Tensor:
    """`sddmm` between two dense matrices: the dot product of by_row[i] and by_column[j] for each entry (i, j)."""
    if (by_row.shape, len(by_column)) != ((pairs.num_rows, by_column.shape[1]), pairs.num_columns):
        shapes = f"{tuple(by_row.shape)} and {tuple(by_column.shape)}"
        raise ValueError(f"{pairs.num_rows} x {pairs.num_columns} pairs do not fit vectors of {shapes}")
    return _PairScores.apply(pairs, by_row, by_column)


def _row_dots(pairs: Pattern, layout: Pattern | None, values: Tensor) -> Tensor:
    if layout is None:
        return _sddmm(pairs, values, values)
    out = values.new_empty(pairs.num_entries)
    backend.sparse_dots(pairs, layout, floats(values), layout.num_columns, out)
    return out


def _mix_rows(weights: SparseMatrix, layout: Pattern | None, values: Tensor) -> Tensor:
    if layout is None:
        return _spmm(weights, values[: weights.shape[1]])
    out = values.new_zeros(len(values))
    backend.sparse_mix(weights.pattern, floats(weights.values), layout, floats(values), layout.num_columns, out)
    return out


class _Sddmm(torch.autograd.Function):
    """`layout` is the pattern of sparse rows, or None where `values` is the dense matrix itself."""

    @staticmethod
    def forward(ctx: Any, pairs: Pattern, layout: Pattern | None, values: Tensor) -> Tensor:
        ctx.patterns = pairs, layout
        ctx.save_for_backward(values)
        # On a GPU, picking out a half costs more than it saves.
        if not (pairs.symmetric and values.is_cpu and not pairs.is_huge):
            return _row_dots(pairs, layout, values)
        half, positions = pairs.lower_half
        dots = _row_dots(half, layout, values)
        out = dots.new_empty(pairs.num_entries)
        out[positions] = out[gather(pairs.mirror, positions)] = dots
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        (pairs, layout), (values,) = ctx.patterns, ctx.saved_tensors
        weights = SparseMatrix(pairs, gradient.contiguous())
        if pairs.symmetric:
            return None, None, _mix_rows(weights.with_values(gradient + weights.transpose().values), layout, values)
        result = _mix_rows(weights.transpose(), layout, values)
        as_row = _mix_rows(weights, layout, values)
        result[: len(as_row)] += as_row
        return None, None, result


def sddmm(pairs: Pattern, vectors: Matrix) -> Tensor:
    """The dot product of vectors[i] and vectors[j] for each entry (i, j). Sparse vectors stay sparse.

    `vectors` has a row for each column of `pairs`; the rows of `pairs` are the first of those.
    """
    if len(vectors.shape) != 2 or not pairs.num_rows <= pairs.num_columns == len(vectors):
        raise ValueError(f"{pairs.num_rows} x {pairs.num_columns} pairs do not fit vectors of {tuple(vectors.shape)}")
    if isinstance(vectors, SparseMatrix):
        return _Sddmm.apply(pairs, vectors.pattern, vectors.values)
    return _Sddmm.apply(pairs, None, vectors.to_dense())
