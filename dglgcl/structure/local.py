"""Degree, core number, collective influence and clustering coefficient. Edge weights are ignored."""

import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl._graph import to_scipy
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Pattern, SparseMatrix, spmm

from .bridge import in_networkit, scores_of

_WALK_LIMIT = 2e10
_WALKS_AT_ONCE = 2**24


def _frontier_sums(graph: Pattern, values: Tensor, hops: int) -> Tensor:
    """For each node, the sum of `values` over the nodes at a distance of exactly `hops`."""
    if hops == 1:
        return spmm(SparseMatrix.ones(graph), values[:, None])[:, 0]
    adjacency = to_scipy(SparseMatrix.ones(graph)).astype(bool)
    walks = SparseMatrix.ones(graph).row_sums()
    for _ in range(hops - 1):
        walks = spmm(SparseMatrix.ones(graph), walks[:, None])[:, 0].clamp_(max=graph.num_entries)
    if walks.sum() > _WALK_LIMIT:
        raise InputError(f"influence_hops={hops} would follow {float(walks.sum()):.1e} edges, over {_WALK_LIMIT:.0e}")
    sums = []
    for rows in torch.arange(graph.num_rows).split(
        torch.unique_consecutive(walks.double().cumsum(0) // _WALKS_AT_ONCE, return_counts=True)[1].tolist()
    ):
        reached = frontier = sp.eye(len(rows), graph.num_rows, int(rows[0]), bool, "csr")
        for _ in range(hops):
            frontier = (frontier @ adjacency) > reached
            reached = reached + frontier
        sums.append(torch.from_numpy(frontier @ values.numpy()))
    return torch.cat(sums)


def local_statistics(graph: Pattern, influence_hops: int = 1) -> Tensor:
    """(n, 4) raw values. They are made on the host, so that they have the same bits for every device."""
    graph = graph.moved(Tensor.cpu)
    if not graph.num_entries:
        return torch.zeros(graph.num_rows, 4, dtype=torch.float32)
    with in_networkit(graph) as (networkit, copy):
        cores = scores_of(networkit.centrality.CoreDecomposition(copy))
        clustering = scores_of(networkit.centrality.LocalClusteringCoefficient(copy, turbo=True))
    degrees = graph.indptr.diff().float()
    excess = (degrees - 1).clamp(min=0)
    return torch.stack([degrees, cores, excess * _frontier_sums(graph, excess, influence_hops), clustering], 1)


def structural_features(graph: Pattern, influence_hops: int = 1) -> Tensor:
    """What stands in for missing features. The three counts span orders of magnitude, so they are logarithms."""
    features = local_statistics(graph, influence_hops)
    features[:, :3].log1p_()
    return features


def min_max_scaled(features: Tensor, members: Pattern | None, logarithms: bool = True) -> Tensor:
    """`structural_features` from 0 to 1 within each graph, where a constant is 0. Clustering is left as it is."""
    counts = features[:, :3] if logarithms else features[:, :3].expm1()
    graphs = (members.rows if members else torch.zeros(len(counts), device=counts.device)).long()[:, None].expand(-1, 3)
    blank = counts.new_zeros(members.num_rows if members else 1, 3)
    low, high = (
        blank.scatter_reduce(0, graphs, counts, how, include_self=False).gather(0, graphs) for how in ("amin", "amax")
    )
    return torch.cat([(counts - low) / (high - low).clamp(min=1e-12), features[:, 3:]], 1)
