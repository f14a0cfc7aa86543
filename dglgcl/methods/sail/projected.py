"""F = X W for the seeds and then their neighbours, with what the losses ask of it."""

from collections.abc import Callable

import torch
from torch import Tensor

from dglgcl_kernels import Pattern, SparseMatrix, gather, inverse_sqrt, linear, pair_scores, sddmm, spmm, unit_rows

Psi = Callable[[Pattern], Tensor]
"""A score for each pair of a seed and a row of F."""


def first_rows(rows: Tensor, count: int) -> Tensor:
    """The gradient of a slice is a copy, even if the slice is whole."""
    return rows if len(rows) == count else rows[:count]


class Projected:
    def __init__(self, f: Tensor, cosine: bool) -> None:
        self._f, self._cosine, self._keys = f, cosine, unit_rows(f) if cosine else f

    def against(self, h: Tensor) -> Psi:
        queries = unit_rows(h) if self._cosine else h
        return lambda pairs: pair_scores(pairs, queries, self._keys)

    def among_themselves(self, pairs: Pattern) -> Tensor:
        return sddmm(pairs, self._keys)

    def of_seeds(self, count: int) -> Tensor:
        return first_rows(self._f, count)

    def aggregated(self, block: SparseMatrix) -> Tensor:
        return spmm(block, self._f)


class NarrowProjected:
    """The same without forming F, where X is the narrower: <h, x W> = <h W^T, x>, and X needs no gradient."""

    def __init__(self, x: Tensor, weight: Tensor, cosine: bool) -> None:
        self._x, self._weight, self._cosine = x, weight, cosine
        self._duals = linear(x, weight @ weight.T)
        self._scales = inverse_sqrt(torch.linalg.vecdot(self._duals, x)) if cosine else x.new_ones(len(x))

    def _scores(self, pairs: Pattern, queries: Tensor) -> Tensor:
        return pair_scores(pairs, queries, self._x) * gather(self._scales, pairs.indices)

    def against(self, h: Tensor) -> Psi:
        queries = linear(unit_rows(h) if self._cosine else h, self._weight.T)
        return lambda pairs: self._scores(pairs, queries)

    def among_themselves(self, pairs: Pattern) -> Tensor:
        return self._scores(pairs, first_rows(self._duals, pairs.num_rows)) * gather(self._scales, pairs.rows)

    def of_seeds(self, count: int) -> Tensor:
        return linear(self._x[:count], self._weight)

    def aggregated(self, block: SparseMatrix) -> Tensor:
        return linear(spmm(block, self._x), self._weight)
