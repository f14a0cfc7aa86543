"""A sparse matrix whose values take part in autograd."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .cpu.structure import mirror_values
from .dispatch import backend
from .gathering import gather
from .memory import by_blocks, new_floats, new_ids, offset_type, offsets
from .pattern import Pattern

LAZY_FROM = 2**27
"""Values of a dense matrix."""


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

    @property
    def num_entries(self) -> int:
        return self.pattern.num_entries

    @property
    def parts(self) -> list[Tensor]:
        """The arrays that define it."""
        return [*self.pattern.arrays, self.values]

    def moved(self, move: Callable[[Tensor], Tensor]) -> SparseMatrix:
        return SparseMatrix(self.pattern.moved(move), move(self.values))

    def to(self, device: torch.device | str) -> SparseMatrix:
        return self if torch.device(device) == self.device else self.moved(lambda tensor: sent(tensor, device))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.num_rows, self.pattern.num_columns

    def __len__(self) -> int:
        return self.pattern.num_rows

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        """Both need sorted rows."""
        pattern, own_at, other_at = self.pattern.union(other.pattern)
        values = new_floats(pattern.num_entries, device=self.device).zero_()
        return SparseMatrix(pattern, values.index_add_(0, own_at, self.values).index_add_(0, other_at, other.values))

    def __mul__(self, factor: Tensor | float) -> SparseMatrix:
        return self.with_values(self.values * factor)

    def with_values(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.pattern, values)

    def scaled(self, left: Tensor | None = None, right: Tensor | None = None) -> SparseMatrix:
        """Entry (i, j) times left[i] right[j]."""
        sides = (left, lambda: self.pattern.rows), (right, lambda: self.pattern.indices)
        return self * reduce(mul, [gather(factors, ids()) for factors, ids in sides if factors is not None])

    def with_loops(self) -> SparseMatrix:
        return self + SparseMatrix.identity(len(self), self.device)

    def with_self_weight(self, share: float) -> SparseMatrix:
        """(1 - share) P + share I, for a P that has every loop."""
        return self.with_values((1 - share) * self.values + share * (self.pattern.rows == self.pattern.indices).float())

    def _rearranged(self, pattern: Pattern, positions: Tensor) -> SparseMatrix:
        return SparseMatrix(pattern, gather(self.values, positions))

    def transpose(self) -> SparseMatrix:
        if self.pattern.symmetric and self.pattern.is_huge and not self.values.requires_grad:
            mirror_values(self.pattern, self.values, values := new_floats(self.num_entries, device=self.device))
            return self.with_values(values)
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
        pattern = Pattern(
            (indptr - indptr[0]).to(offset_type(entries.stop - entries.start)),
            self.pattern.indices[entries],
            self.shape[1],
        )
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


def stacked_rows(blocks: Iterable[SparseMatrix], most_entries: int, symmetric: bool) -> SparseMatrix:
    """Blocks of rows on the CPU, one below the other. Only one is held at a time."""
    indices, values = new_ids(most_entries, cpu := torch.device("cpu")), new_floats(most_entries, device=cpu)
    filled, lengths = 0, []
    for block in blocks:
        places, filled = slice(filled, filled + block.num_entries), filled + block.num_entries
        indices[places], values[places] = block.pattern.indices, block.values
        lengths.append(block.pattern.indptr.diff())
    pattern = Pattern(offsets(torch.cat(lengths)), indices[:filled], block.shape[1], symmetric)
    return SparseMatrix(pattern, values[:filled])


@dataclass(frozen=True, eq=False)
class LazyRows:
    """A dense matrix that is never stored: its rows are `transform` of those of `source`, which it must not change."""

    source: Tensor
    transform: Callable[[Tensor], Tensor]

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self), self.transform(self.source[:1]).shape[1]

    @property
    def device(self) -> torch.device:
        return self.source.device

    def then(self, transform: Callable[[Tensor], Tensor]) -> LazyRows:
        return LazyRows(self.source, lambda rows: transform(self.transform(rows)))

    @cached_property
    def _whole(self) -> Tensor:
        return by_blocks(len(self), lambda rows: [self.transform(self.source[rows])])[0]

    def to_dense(self) -> Tensor:
        """For code that needs all rows at once."""
        return self._whole


Matrix: TypeAlias = Tensor | SparseMatrix | LazyRows


def lazily(matrix: Matrix, transform: Callable[[Any], Any]) -> Matrix:
    """`transform(matrix)`, which works row by row and without gradient. A huge dense matrix is not copied."""
    if isinstance(matrix, LazyRows):
        return matrix.then(transform)
    is_huge = isinstance(matrix, Tensor) and matrix.is_cpu and matrix.numel() >= LAZY_FROM
    return LazyRows(matrix, transform) if is_huge else transform(matrix)  # type: ignore[arg-type]


def take_rows(matrix: Matrix, rows: Tensor | None) -> Matrix:
    """`None` stands for all rows."""
    if rows is None:
        return matrix
    if isinstance(matrix, LazyRows):
        return matrix.transform(gather(matrix.source, rows))
    return matrix.take_rows(rows) if isinstance(matrix, SparseMatrix) else gather(matrix, rows)


def row_range(matrix: Matrix, start: int, stop: int) -> Matrix:
    if isinstance(matrix, LazyRows):
        return matrix.transform(matrix.source[start:stop])
    return matrix.row_range(start, stop) if isinstance(matrix, SparseMatrix) else matrix[start:stop]


def squared_norms(matrix: Matrix) -> Tensor:
    if isinstance(matrix, SparseMatrix):
        return (matrix * matrix.values).row_sums()
    return torch.linalg.vector_norm(matrix.to_dense(), dim=1).square()
