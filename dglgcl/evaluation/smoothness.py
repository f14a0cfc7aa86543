"""Smoothness: the mean average distance (MAD), one minus the cosine, to neighbours and to remote nodes."""

import torch
from torch import Tensor

from dglgcl._graph import mean_operator, to_scipy
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, SparseMatrix, spmm, unit_rows, unweighted

SAMPLE = 2048


def _mean(values: Tensor) -> float | None:
    return max(0.0, float(values.mean())) if len(values) else None


def smoothness(embeddings: Tensor, adjacency: SparseMatrix) -> dict[str, float | None]:
    """Each node's mean distance, averaged over the nodes. Remote nodes are more than two hops away.

    Up to 2,048 nodes it is exact. Above, it follows that many, with all their neighbours and as many candidates
    for remote nodes. What a graph does not define is None.
    """
    rows, draws = embeddings.cpu(), Draws(0, "smoothness")
    edges = unweighted(adjacency.pattern.moved(Tensor.cpu))
    sources, targets = (draws.subset(len(rows), SAMPLE) for _ in range(2))
    own_edges = edges.take_rows(sources)
    neighbors, local = own_edges.pattern.indices.unique(return_inverse=True)
    means = mean_operator(SparseMatrix.ones(Pattern(own_edges.pattern.indptr, local.int(), len(neighbors))))
    of_sources, of_targets, of_neighbors = (unit_rows(rows[ids]) for ids in (sources, targets, neighbors))
    to_neighbors = 1 - torch.linalg.vecdot(of_sources, spmm(means, of_neighbors))
    reach = [
        to_scipy(edges.take_rows(ids) + SparseMatrix.identity(len(rows)).take_rows(ids)) for ids in (sources, targets)
    ]
    is_remote = torch.from_numpy((reach[0] @ reach[1].T).toarray() == 0)
    to_remote = ((1 - of_sources @ of_targets.T) * is_remote).sum(1) / is_remote.sum(1)
    near, remote = _mean(to_neighbors[own_edges.row_sums() > 0]), _mean(to_remote[is_remote.any(1)])
    gap = None if near is None or remote is None else remote - near
    ratio = gap / near if gap is not None and near is not None and near > 1e-6 else None
    return {"neighbors": near, "remote": remote, "gap": gap, "ratio": ratio}
