"""A sparse matrix whose values take part in autograd."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .dispatch import backend
from .gathering import gather
from .pattern import HUGE_FROM, Pattern

_ENTRIES_AT_ONCE = 2**21


def floats(tensor: Tensor) -> Tensor:
    """The layout that the backends read. They would misread any other type, so it is refused."""
    if tensor.dtype != torch.float32:
        raise TypeError(f"the kernels take float32 tensors, not {tensor.dtype}")
    return tensor.contiguous()


def sent(tensor: Tensor, device: torch.device | str) -> Tensor:
    """On that device. The host does not wait for a copy to a GPU."""
    return tensor.to(device, non_blocking=tensor.is_cpu)


class _RowSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor) -> Tensor:
        ctx.pattern = pattern
        sums = values.new_empty(pattern.num_rows)
        backend.row_sums(pattern, floats(values), sums)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gather(gradient.contiguous(), ctx.pattern.rows)


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    pattern: Pattern
    values: Tensor

    def __post_init__(self) -> None:
        if self.values.shape != self.pattern.indices.shape:
            raise ValueError(f"values of shape {tuple(self.values.shape)} for {self.pattern.num_entries} entries")

    @staticmethod
    def ones(pattern: Pattern) -> SparseMatrix:
        return SparseMatrix(pattern, torch.ones(pattern.num_entries, device=pattern.device, dtype=torch.float32))

    @staticmethod
    def identity(size: int, device: torch.device | None = None) -> SparseMatrix:
        return SparseMatrix.ones(Pattern.from_table(torch.arange(size, device=device)[:, None], size).as_symmetric())

    @property
    def device(self) -> torch.device:
        return self.values.device

    def moved(self, move: Callable[[Tensor], Tensor]) -> SparseMatrix:
        return SparseMatrix(self.pattern.moved(move), move(self.values))

    def to(self, device: torch.device | str) -> SparseMatrix:
        return self.moved(lambda tensor: sent(tensor, device))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.num_rows, self.pattern.num_columns

    def __len__(self) -> int:
        return self.pattern.num_rows

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        """Both need sorted rows."""
        pattern, own_at, other_at = self.pattern.union(other.pattern)
        values = self.values.new_zeros(pattern.num_entries)
        return SparseMatrix(pattern, values.index_add_(0, own_at, self.values).index_add_(0, other_at, other.values))

    def __mul__(self, factor: Tensor | float) -> SparseMatrix:
        return self.with_values(self.values * factor)

    def with_values(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.pattern, values)

    def mapped(self, new_values: Callable[[Tensor, Tensor, Tensor], Tensor]) -> SparseMatrix:
        """With the values new_values(rows, columns, values). A huge matrix goes in pieces, to spare the temporaries."""
        if self.pattern.num_entries < HUGE_FROM or not self.values.is_cpu:
            return self.with_values(new_values(self.pattern.rows, self.pattern.indices, self.values))
        out, height = torch.empty_like(self.values), max(1, len(self) * _ENTRIES_AT_ONCE // len(self.values))
        for start in range(0, len(self), height):
            piece, first = self.row_range(start, start + height), int(self.pattern.indptr[start])
            values = new_values(piece.pattern.rows + start, piece.pattern.indices, piece.values)
            out[first : first + len(values)] = values
        return self.with_values(out)

    def _rearranged(self, pattern: Pattern, positions: Tensor) -> SparseMatrix:
        return SparseMatrix(pattern, gather(self.values, positions))

    def transpose(self) -> SparseMatrix:
        return self._rearranged(*self.pattern.transposed)

    def select(self, keep: Tensor) -> SparseMatrix:
        return self._rearranged(*self.pattern.select(keep))

    def masked(self, keep: Tensor) -> SparseMatrix:
        """The matrix of `select`. A GPU zeroes the other entries instead, as counting them makes the host wait."""
        return self.select(keep) if keep.is_cpu else self * keep

    def take_rows(self, rows: Tensor, entries: int | None = None) -> SparseMatrix:
        return self._rearranged(*self.pattern.take_rows(rows, entries))

    def row_range(self, start: int, stop: int) -> SparseMatrix:
        """Consecutive rows, sharing memory."""
        if start == 0 and stop >= len(self):
            return self
        indptr = self.pattern.indptr[start : stop + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        pattern = Pattern(indptr - indptr[0], self.pattern.indices[entries], self.shape[1])
        return SparseMatrix(pattern, self.values[entries])

    def corner(self, rows: int, columns: int, entries: int) -> SparseMatrix:
        """The first rows, which hold `entries` entries and use only the first columns."""
        if (rows, columns) == self.shape:
            return self
        pattern = Pattern(self.pattern.indptr[: rows + 1], self.pattern.indices[:entries], columns)
        return SparseMatrix(pattern, self.values[:entries])

    def row_sums(self) -> Tensor:
        return _RowSums.apply(self.pattern, self.values)

    def to_dense(self) -> Tensor:
        flat = self.pattern.rows.long() * self.shape[1] + self.pattern.indices
        return self.values.new_zeros(self.shape[0] * self.shape[1]).index_add_(0, flat, self.values).view(self.shape)


Matrix: TypeAlias = Tensor | SparseMatrix


def take_rows(matrix: Matrix, rows: Tensor | None) -> Matrix:
    """`None` stands for all rows."""
    if rows is None:
        return matrix
    return matrix.take_rows(rows) if isinstance(matrix, SparseMatrix) else gather(matrix, rows)


def row_range(matrix: Matrix, start: int, stop: int) -> Matrix:
    return matrix.row_range(start, stop) if isinstance(matrix, SparseMatrix) else matrix[start:stop]


def squared_norms(matrix: Matrix) -> Tensor:
    if isinstance(matrix, SparseMatrix):
        return (matrix * matrix.values).row_sums()
    return torch.linalg.vector_norm(matrix, dim=1).square()
