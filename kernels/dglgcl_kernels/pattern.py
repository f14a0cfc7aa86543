"""The sparsity pattern that all sparse kernels work on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .cpu import structure
from .memory import new_floats

MAX_ENTRIES = 2**31 - 1


def new_ids(count: int) -> Tensor:
    if count > MAX_ENTRIES:
        raise ValueError(f"{count:,} sparse entries are more than the limit of {MAX_ENTRIES:,}")
    return new_floats(count).view(torch.int32)


def offsets(counts: Tensor) -> Tensor:
    """Row starts for rows of the given lengths."""
    indptr = torch.zeros(len(counts) + 1, dtype=torch.int64)
    torch.cumsum(counts, 0, out=indptr[1:])
    if indptr[-1] > MAX_ENTRIES:
        raise ValueError(f"{int(indptr[-1]):,} sparse entries are more than the limit of {MAX_ENTRIES:,}")
    return indptr.int()


@dataclass(frozen=True, eq=False)
class Pattern:
    """Compressed rows, in int32. As a graph, a row lists the nodes that its node receives from.

    `symmetric` promises sorted rows and an entry (j, i) for each (i, j); kernels then skip half of some work.
    Methods that rearrange entries also return each new entry's position in this pattern.
    """

    indptr: Tensor
    indices: Tensor
    num_columns: int
    symmetric: bool = False

    @staticmethod
    def from_pairs(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Pattern, Tensor]:
        """Group pairs by row, keeping their order within a row."""
        pieces = min(torch.get_num_threads(), 1 + len(rows) // (shape[0] + 2**14))
        cursors = torch.zeros(pieces, shape[0], dtype=torch.int32)
        indptr, indices, positions = new_ids(shape[0] + 1), new_ids(len(rows)), new_ids(len(rows))
        structure.counting_sort(
            rows.int().contiguous(), columns.int().contiguous(), cursors, indptr, indices, positions
        )
        return Pattern(indptr, indices, shape[1]), positions

    @staticmethod
    def from_table(ids: Tensor, num_columns: int) -> Pattern:
        """Row r holds ids[r]."""
        return Pattern(offsets(torch.full((len(ids),), ids.shape[1])), ids.int().contiguous().view(-1), num_columns)

    @property
    def num_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_entries(self) -> int:
        return len(self.indices)

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry."""
        rows = new_ids(self.num_entries)
        structure.entry_rows(self.indptr, rows)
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
        if not (indptr.dtype == indices.dtype == torch.int32 and indptr.ndim == indices.ndim == 1 and len(indptr)):
            raise ValueError("a pattern is two int32 vectors")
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
        indptr, indices, positions = torch.empty_like(self.indptr), new_ids(count + 1), new_ids(count + 1)
        structure.select(self.indptr, self.indices, keep.contiguous(), indptr, indices, positions)
        return Pattern(indptr, indices[:count], self.num_columns), positions[:count]

    def row_lengths(self, rows: Tensor) -> Tensor:
        return self.indptr.index_select(0, rows + 1) - self.indptr.index_select(0, rows)

    def take_rows(self, rows: Tensor) -> tuple[Pattern, Tensor]:
        indptr = offsets(self.row_lengths(rows))
        positions = new_ids(int(indptr[-1]))
        structure.row_entries(self.indptr, rows.int().contiguous(), indptr, positions)
        return Pattern(indptr, self.indices.index_select(0, positions), self.num_columns), positions

    def union(self, other: Pattern) -> tuple[Pattern, Tensor, Tensor]:
        """Merge two patterns with sorted rows. Also returns where the entries of each went."""
        if (self.num_rows, self.num_columns) != (other.num_rows, other.num_columns):
            raise ValueError("patterns of different shapes have no union")
        both = (self.indptr, self.indices, other.indptr, other.indices)
        own_at, other_at, counts = new_ids(self.num_entries), new_ids(other.num_entries), new_ids(self.num_rows)
        structure.union(*both, self.indptr, new_ids(0), own_at, other_at, counts)
        indptr = offsets(counts)
        indices = new_ids(int(indptr[-1]))
        structure.union(*both, indptr, indices, own_at, other_at, counts)
        return Pattern(indptr, indices, self.num_columns, self.symmetric and other.symmetric), own_at, other_at
