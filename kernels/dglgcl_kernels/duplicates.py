"""Groups of equal rows, so that a neighbour search visits each distinct row once."""

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import Matrix, SparseMatrix, floats
from .memory import new_ids
from .pattern import Pattern


def group_equal_rows(matrix: Matrix, grid: float = 0.0, seed: int = 0) -> Pattern:
    """A pattern with a row for each group, which lists its members in random order.

    Rows are compared by a 64-bit hash, after rounding to multiples of 1 / grid if `grid` is positive.
    """
    (size, width), device = matrix.shape, matrix.device
    if isinstance(matrix, SparseMatrix):
        entries = (matrix.pattern.indptr.long(), matrix.pattern.indices, floats(matrix.values))
    else:
        entries = (
            torch.arange(size + 1, device=device) * width,
            new_ids(0, device),
            floats(matrix.to_dense()).view(-1),
        )
    hashes = torch.empty(size, dtype=torch.int64, device=device)
    backend.hash_rows(*entries, float(grid), hashes)
    distinct, group = torch.unique(hashes, return_inverse=True)
    order = torch.randperm(size, generator=torch.Generator().manual_seed(seed)).to(device)
    return Pattern.from_pairs(group[order], order, (len(distinct), size))[0]


def spread_neighbors(groups: Pattern, near_groups: Tensor, k: int, seed: int = 0) -> Tensor:
    """(n, k) neighbours of rows, from each group's min(k, groups - 1) nearest other groups. Copies share the load."""
    out = new_ids(groups.num_columns * k, groups.device).view(groups.num_columns, k)
    backend.spread_neighbors(groups.indptr, groups.indices, near_groups.int().contiguous(), seed, out)
    return out
