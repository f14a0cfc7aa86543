"""A huge graph's operator, whose weights are normalised as its rows are asked for."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from .cpu.rescaling import rescaled_rows, rescaled_sums
from .matrix import SparseMatrix, stacked_rows
from .memory import new_floats, new_ids, offsets
from .pattern import Pattern

_NONE = torch.empty(0, dtype=torch.float32)
_ENTRIES_AT_ONCE = 2**22


class Rescaled(SparseMatrix):
    """Entry (i, j) is left[i] w[i, j] right[j], and `diagonal` more where i is j. An empty factor stands for ones.

    With `loops`, each row gets an entry of w = 1 on the diagonal. There is no gradient. Asking for `pattern` or
    `values` builds and keeps the whole matrix, so code for huge graphs asks for rows.
    """

    def __init__(
        self,
        edges: Pattern,
        weights: Tensor = _NONE,
        left: Tensor = _NONE,
        right: Tensor = _NONE,
        loops: bool = False,
        diagonal: float = 0.0,
    ) -> None:
        self._edges, self._factors, self._loops, self._diagonal = edges, (weights, left, right), loops, diagonal

    def __repr__(self) -> str:
        return f"Rescaled(shape={self.shape})"

    @property
    def device(self) -> torch.device:
        return self._edges.device

    @property
    def shape(self) -> tuple[int, int]:
        return self._edges.num_rows, self._edges.num_columns

    def __len__(self) -> int:
        return self._edges.num_rows

    @property
    def num_entries(self) -> int:
        return self._edges.num_entries + self._loops * len(self)

    @property
    def parts(self) -> list[Tensor]:
        return [*self._edges.arrays, *self._factors, torch.tensor([self._loops, self._diagonal])]

    @cached_property
    def _whole(self) -> SparseMatrix:
        return self.row_range(0, len(self))

    @cached_property
    def pattern(self) -> Pattern:
        if not self._loops:
            return self._edges
        return self._whole.pattern.as_symmetric() if self._edges.symmetric else self._whole.pattern

    @cached_property
    def values(self) -> Tensor:
        weights, *factors = self._factors
        if any(map(len, factors)) or self._diagonal or (self._loops and len(weights)):
            return self._whole.values
        return weights if len(weights) else torch.ones(1, dtype=torch.float32).expand(self.num_entries)

    def take_rows(self, rows: Tensor, entries: int | None = None) -> SparseMatrix:
        indptr = offsets(self._edges.row_lengths(rows) + int(self._loops))
        indices, values = new_ids(int(indptr[-1]), self.device), new_floats(int(indptr[-1]), device=self.device)
        rows = rows.int().contiguous()
        rescaled_rows(self._edges, *self._factors, self._loops, self._diagonal, rows, indptr, indices, values)
        return SparseMatrix(Pattern(indptr, indices, self.shape[1]), values)

    def row_range(self, start: int, stop: int) -> SparseMatrix:
        return self.take_rows(torch.arange(start, min(stop, len(self)), dtype=torch.int32))

    def row_sums(self) -> Tensor:
        sums = new_floats(len(self), device=self.device)
        rescaled_sums(self._edges, *self._factors, self._loops, self._diagonal, sums)
        return sums

    def scaled(self, left: Tensor | None = None, right: Tensor | None = None) -> SparseMatrix:
        if self._diagonal:
            return Rescaled(self.pattern, self.values).scaled(left, right)
        weights, *factors = self._factors
        new = (
            old if by is None else by * old if len(old) else by for old, by in zip(factors, (left, right), strict=True)
        )
        return Rescaled(self._edges, weights, next(new), next(new), self._loops)

    def __mul__(self, factor: Tensor | float) -> SparseMatrix:
        if isinstance(factor, Tensor):
            return super().__mul__(factor)
        return self.scaled(torch.full((len(self),), factor, dtype=torch.float32))

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        if not isinstance(other, Rescaled) and other.values.requires_grad:
            return super().__add__(other)
        most = self.num_entries + other.num_entries
        height = max(1, len(self) * _ENTRIES_AT_ONCE // most)
        ranges = ((start, start + height) for start in range(0, len(self), height))
        symmetric = self._edges.symmetric and (other._edges if isinstance(other, Rescaled) else other.pattern).symmetric
        return stacked_rows((self.row_range(*rows) + other.row_range(*rows) for rows in ranges), most, symmetric)

    def with_loops(self) -> SparseMatrix:
        if self._loops or self._diagonal or any(map(len, self._factors[1:])):
            return super().with_loops()
        return Rescaled(self._edges, self._factors[0], loops=True)

    def with_self_weight(self, share: float) -> SparseMatrix:
        rest = self * (1 - share)
        assert isinstance(rest, Rescaled)
        return Rescaled(rest._edges, *rest._factors, rest._loops, share)


def sparing(matrix: SparseMatrix) -> SparseMatrix:
    """The same matrix. If it is huge and has no gradient, rescaling it will copy nothing."""
    if isinstance(matrix, Rescaled) or matrix.values.requires_grad or not matrix.pattern.is_huge:
        return matrix
    return Rescaled(matrix.pattern, matrix.values.contiguous())


def unweighted(pattern: Pattern) -> SparseMatrix:
    """`SparseMatrix.ones`, which for a huge pattern takes no memory."""
    return Rescaled(pattern) if pattern.is_huge else SparseMatrix.ones(pattern)
