"""Four centralities, exact on small graphs and estimated on large ones, and communities."""

import math
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import dgl, to_adjacency, to_scipy
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, SparseMatrix

from .bridge import in_networkit, scores_of

CENTRALITIES = ("eigenvector", "betweenness", "closeness", "subgraph")
EXACT_UP_TO = 2000
_EXACT_LIMIT = 20_000
_SOURCES = 256
_PROBES = 128
_AT_ONCE = 16
_STABLE_EXPONENT = 50  # Past it, exp(eigenvalue) lifts rounding errors above the values of a sparse region.


def _exact(graph: Pattern) -> list[Tensor]:
    """NetworKit has no subgraph centrality, whose eigendecomposition gives the eigenvector too."""
    adjacency = SparseMatrix.ones(graph).to_dense().double()
    values, vectors = torch.linalg.eigh(adjacency)
    subgraph = (values + 2 * vectors.abs().log()).logsumexp(1)
    if values[-1] > _STABLE_EXPONENT:  # Squaring a positive matrix cancels nothing.
        halved = adjacency.diagonal_scatter(-values[-1].expand(len(values))).div_(2).matrix_exp()
        subgraph = values[-1] + 2 * halved.norm(dim=1).log()
    with in_networkit(graph, repeatable=True) as (networkit, copy):
        centrality = networkit.centrality
        betweenness = scores_of(centrality.Betweenness(copy))
        closeness = scores_of(centrality.Closeness(copy, True, centrality.ClosenessVariant.GENERALIZED))
    # Where components tie for the largest eigenvalue, any one vector of that space would favour some at random.
    leading = vectors[:, values > values[-1] - 1e-9].norm(dim=1)
    return [leading, betweenness, closeness, subgraph]


def _sampled_closeness(adjacency: Any, draws: Draws) -> NDArray[Any]:
    size = adjacency.shape[0]
    sources, (reached, summed) = draws.subset(size, _SOURCES), np.zeros((2, size))
    for some in sources.split(_AT_ONCE):
        distances = sp.csgraph.dijkstra(adjacency, indices=some.numpy(), unweighted=True)
        counted = (distances > 0) & (distances < np.inf)
        reached, summed = reached + counted.sum(0), summed + distances.sum(0, where=counted)
    return reached**2 / len(sources) / np.maximum(summed, 1)


def _probed_subgraph_logs(adjacency: Any, leading: float, draws: Draws) -> NDArray[Any]:
    """exp(A)[v, v] is the mean square of row v of exp(A / 2) Z, for normal Z. The shift keeps it finite."""
    size = adjacency.shape[0]
    stages = math.ceil(leading / _STABLE_EXPONENT)
    # The Chebyshev series of exp(s (t - 1) / 2) needs only about 6 sqrt(s) products.
    terms = scipy.special.ive(np.arange(int(6 * (leading / stages) ** 0.5) + 10), leading / stages / 2)
    scaled, squares = adjacency / leading, np.zeros(size)
    for _ in range(_PROBES // _AT_ONCE):
        summed = draws.normal(size, _AT_ONCE).double().numpy()
        for _ in range(stages):
            before, current, summed = summed, scaled @ summed, terms[0] * summed
            for term in terms[1:]:
                summed += 2 * term * current
                before, current = current, 2 * (scaled @ current) - before
        squares += np.square(summed).sum(1)
    return np.maximum(leading + np.log(squares / _PROBES + 1e-300), 0)


def _estimated(graph: Pattern, draws: Draws) -> list[Tensor]:
    adjacency = to_scipy(SparseMatrix.ones(graph)).astype(np.float64)
    with warnings.catch_warnings():  # ARPACK would restart at random on a regular graph.
        warnings.simplefilter("ignore", UserWarning)  # Nearly equal eigenvalues converge slowly, and rank alike.
        (value,), vector = sp.linalg.lobpcg(adjacency, np.ones((graph.num_rows, 1)), tol=1e-9, maxiter=300)
    with in_networkit(graph, repeatable=True) as (networkit, copy):
        networkit.setSeed(draws.seed(), False)
        betweenness = scores_of(networkit.centrality.EstimateBetweenness(copy, _SOURCES))
    arrays = abs(vector[:, 0]), _sampled_closeness(adjacency, draws), _probed_subgraph_logs(adjacency, value, draws)
    leading, closeness, subgraph = map(torch.from_numpy, arrays)
    return [leading, betweenness, closeness, subgraph]


def centralities_of(graph: Pattern, exact: bool | None, seed: int) -> Tensor:
    size = graph.num_rows
    if exact and size > _EXACT_LIMIT:
        raise InputError(f"exact centralities are limited to {_EXACT_LIMIT:,} nodes, and this graph has {size:,}")
    if not graph.num_entries:
        return torch.zeros(size, len(CENTRALITIES), dtype=torch.float32)
    exact = size <= EXACT_UP_TO if exact is None else exact or size < _AT_ONCE
    table = torch.stack([c.float() for c in (_exact(graph) if exact else _estimated(graph, Draws(seed, "probes")))], 1)
    table[:, 1] /= size * (size - 1)
    return table.masked_fill_(table < 1e-12, 0)


def centralities(graph: dgl.DGLGraph, *, exact: bool | None = None, seed: int = 0) -> Tensor:
    """(n, 4): eigenvector, betweenness, closeness and the logarithm of subgraph centrality, without edge weights.

    They are exact up to 2,000 nodes and estimated above; `exact` forces either.
    """
    return centralities_of(to_adjacency(graph, weighted=False).pattern, exact, seed)


def communities(graph: Pattern) -> Tensor:
    """Louvain's, numbered from the largest."""
    if not graph.num_entries:
        return torch.arange(graph.num_rows)
    with in_networkit(graph, repeatable=True) as (networkit, copy):
        networkit.setSeed(0, False)
        found = torch.tensor(networkit.community.PLM(copy, par="none").run().getPartition().getVector())
    _, numbers, sizes = found.unique(return_inverse=True, return_counts=True)
    return sizes.argsort(descending=True, stable=True).argsort()[numbers]
