"""Cutting a graph into parts of equal size that keep most of its edges. This is preparation, and runs on the host."""

import torch
from torch import Tensor

from .cpu.partition import assign_parts
from .gathering import gather
from .matrix import SparseMatrix, stacked_rows
from .pattern import Pattern

_SWEEPS = 10
_ROWS_AT_ONCE = 2**16


def partition(graph: Pattern, count: int, seed: int) -> Tensor:
    """Each node's part, of up to 2^15. None has more than its even share, rounded up."""
    parts = torch.randint(count, (graph.num_rows,), generator=torch.Generator().manual_seed(seed), dtype=torch.int16)
    for _ in range(_SWEEPS):
        assign_parts(graph, count, seed, parts)
    return parts


def induced(graph: SparseMatrix, nodes: Tensor) -> SparseMatrix:
    """Of a symmetric graph on the CPU, the edges among these nodes, which are sorted."""
    local = torch.full((len(graph),), -1, dtype=torch.int32)
    local[nodes] = torch.arange(len(nodes), dtype=torch.int32)

    def inside(some: Tensor) -> SparseMatrix:
        rows = graph.take_rows(some)
        columns = gather(local, rows.pattern.indices)
        return SparseMatrix(Pattern(rows.pattern.indptr, columns, len(nodes)), rows.values).select(columns >= 0)

    return stacked_rows(map(inside, nodes.split(_ROWS_AT_ONCE)), int(graph.pattern.row_lengths(nodes).sum()), True)
