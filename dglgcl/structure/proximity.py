"""Coordinates that are close for nodes that are close in the graph, by subspace iteration with our own SpMM."""

import torch
from torch import Tensor

from dglgcl._graph import gcn_operator, normalized, with_loops, with_self_weight
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import SparseMatrix, linear, product, spmm, unit_rows

_ROUNDS, _HOPS_IN_A_ROUND = 6, 4
_LAZINESS = 0.05
_MIXING_HOPS, _MIXING_COLUMNS = 20, 16


def _whitened(x: Tensor) -> Tensor:
    """Of all whitenings ZCA turns the columns least, so a small change of the graph keeps their meaning."""
    x = x.sub_(x.mean(0))
    variances, axes = torch.linalg.eigh(product(x.T, x).cpu().double())
    scales = variances.clamp(min=1e-6 * float(variances[-1]) + 1e-20).rsqrt()
    return linear(x, ((axes * scales) @ axes.T).float().to(x.device))


def spread(graph: SparseMatrix, x: Tensor) -> Tensor:
    """Average rows over neighbours again and again, and keep the columns apart. The result has rows of length one."""
    looped = with_loops(graph)
    degrees = looped.row_sums()
    # With plain degrees, small components and dangling paths would take every column.
    operator = with_self_weight(normalized(looped, degrees + degrees.mean() - 1), _LAZINESS)
    del looped
    for _ in range(_ROUNDS):
        for _ in range(_HOPS_IN_A_ROUND):
            x = spmm(operator, x)
        x = unit_rows(x)
        x = _whitened(x)
    return unit_rows(x)


def count_regions(graph: SparseMatrix) -> float:
    """About how many parts of the graph a walk of 20 steps does not leave: the trace of P^40, less isolated nodes."""
    operator, x = gcn_operator(graph), Draws(0, "regions").normal(len(graph), _MIXING_COLUMNS).to(graph.device)
    x *= (graph.pattern.indptr.diff() > 0)[:, None]
    for _ in range(_MIXING_HOPS):
        x = spmm(operator, x)
    return float(x.square().sum()) / _MIXING_COLUMNS
