"""The sparsity pattern that all sparse kernels work on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .compressed import CompressedRows
from .dispatch import backend
from .gathering import gather
from .memory import even_offsets, new_ids, offset_type, offsets

HUGE_FROM = 2**25
"""Entries. From here on, the CPU does without further arrays of their length where it can."""


@dataclass(frozen=True, eq=False)
class Pattern(CompressedRows):
    """Compressed rows: int32 columns, and offsets of `offset_type`. A row lists the nodes that its node receives from.

    `symmetric` promises sorted rows and an entry (j, i) for each (i, j); kernels then skip half of some work.
    Methods that rearrange entries also return each new entry's position in this pattern.
    """

    symmetric: bool = False

    @staticmethod
    def from_pairs(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Pattern, Tensor]:
        """Group pairs by row, keeping their order within a row."""
        indptr, positions = (new_ids(count, rows.device, offset_type(len(rows))) for count in (shape[0] + 1, len(rows)))
        indices = new_ids(len(rows), rows.device)
        backend.counting_sort(rows.int().contiguous(), columns.int().contiguous(), indptr, indices, positions)
        return Pattern(indptr, indices, shape[1]), positions

    @staticmethod
    def from_table(ids: Tensor, num_columns: int) -> Pattern:
        """Row r holds ids[r]."""
        return Pattern(even_offsets(len(ids), ids.shape[1], ids.device), ids.int().contiguous().view(-1), num_columns)

    @property
    def is_huge(self) -> bool:
        return self.num_entries >= HUGE_FROM and self.indices.is_cpu

    def moved(self, move: Callable[[Tensor], Tensor]) -> Pattern:
        return Pattern(move(self.indptr), move(self.indices), self.num_columns, self.symmetric)

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry."""
        rows = new_ids(self.num_entries, self.device)
        backend.entry_rows(self.indptr, rows)
        return rows

    @cached_property
    def transposed(self) -> tuple[Pattern, Tensor]:
        """Its rows are sorted."""
        return Pattern.from_pairs(self.indices, self.rows, (self.num_columns, self.num_rows))

    @property
    def mirror(self) -> Tensor:
        """In a symmetric pattern, the position of (j, i) for each entry (i, j)."""
        return self.transposed[1]

    @cached_property
    def lower_half(self) -> tuple[Pattern, Tensor]:
        return self.select(self.indices <= self.rows)

    def check(self) -> None:
        """The kernels trust a pattern, so one that comes from a file must pass this first."""
        indptr, indices = self.indptr, self.indices
        has_types = indptr.dtype in (torch.int32, torch.int64) and indices.dtype == torch.int32
        if not (has_types and indptr.ndim == indices.ndim == 1 and len(indptr)):
            raise ValueError("a pattern is a vector of offsets and one of int32 columns")
        if indptr[0] != 0 or indptr[-1] != len(indices) or indptr.min() < 0 or (indptr.diff() < 0).any():
            raise ValueError("the row offsets do not cover the entries in order")
        if len(indices) and not 0 <= indices.min() <= indices.max() < self.num_columns:
            raise ValueError(f"a column is outside 0 to {self.num_columns - 1}")

    def as_symmetric(self) -> Pattern:
        return Pattern(self.indptr, self.indices, self.num_columns, symmetric=True)

    def select(self, keep: Tensor) -> tuple[Pattern, Tensor]:
        """The entries where the boolean `keep` is set."""
        if keep.shape != self.indices.shape:
            raise ValueError(f"keep has shape {tuple(keep.shape)}, but the pattern has {self.num_entries} entries")
        count = int(torch.count_nonzero(keep))
        indptr = new_ids(self.num_rows + 1, self.device, offset_type(count))
        indices, positions = (new_ids(count + 1, self.device, like.dtype) for like in (self.indices, self.indptr))
        backend.select(self, keep.contiguous(), indptr, indices, positions)
        return Pattern(indptr, indices[:count], self.num_columns), positions[:count]

    def rows_of(self, entries: Tensor) -> Tensor:
        return torch.searchsorted(self.indptr, entries, right=True) - 1

    def row_lengths(self, rows: Tensor) -> Tensor:
        return gather(self.indptr[1:], rows) - gather(self.indptr, rows)

    def take_rows(self, rows: Tensor, entries: int | None = None) -> tuple[Pattern, Tensor]:
        """A host that knows how many `entries` they hold need not wait for a GPU to count them."""
        indptr = offsets(self.row_lengths(rows), entries)
        positions = new_ids(int(indptr[-1]) if entries is None else entries, self.device, self.indptr.dtype)
        backend.row_entries(self.indptr, rows.int().contiguous(), indptr, positions)
        return Pattern(indptr, gather(self.indices, positions), self.num_columns), positions

    def union(self, other: Pattern) -> tuple[Pattern, Tensor, Tensor]:
        """Merge two patterns with sorted rows. Also returns where the entries of each went."""
        if (self.num_rows, self.num_columns) != (other.num_rows, other.num_columns):
            raise ValueError("patterns of different shapes have no union")
        kind = offset_type(self.num_entries + other.num_entries)
        own_at, other_at = (new_ids(one.num_entries, self.device, kind) for one in (self, other))
        indptr, indices = backend.union(self, other, own_at, other_at)
        return Pattern(indptr, indices, self.num_columns, self.symmetric and other.symmetric), own_at, other_at
