"""The graphs that pre-training sees, with their centralities and clusters. It all stays on the host."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl._graph import from_scipy
from dglgcl._inputs import Inputs, members_of
from dglgcl._utils.randomness import Draws
from dglgcl.structure.centrality import CENTRALITIES, centralities_of, communities
from dglgcl_kernels import Pattern, SparseMatrix, count_blocks, walk_members

from .settings import StructuralSettings

MAX_CLUSTERS = 16
_WALKS = 64


def _pieces(graph: Pattern, size: int, draws: Draws) -> Inputs:
    """Connected induced subgraphs, from walks out of random roots. They have about as many nodes as the graph."""
    ends = graph.indices if graph.num_entries else torch.arange(graph.num_rows)  # So no root is isolated.
    roots = ends[draws.integers(len(ends), count_blocks(graph.num_rows, size))]
    members = walk_members(graph, roots, size, _WALKS, max(8, size // 8), 1, 1, draws.seed())
    blocks, place = [], np.full(graph.num_rows, -1, np.int32)
    for nodes in members.indices.split(members.indptr.diff().tolist()):
        rows, place[nodes.numpy()] = graph.take_rows(nodes)[0], np.arange(len(nodes))
        columns, place[nodes.numpy()] = place[rows.indices.numpy()], -1
        inside = columns >= 0
        blocks.append(sp.coo_array((inside[inside], (rows.rows.numpy()[inside], columns[inside])), (len(nodes),) * 2))
    adjacency = from_scipy(sp.block_diag(blocks, "csr"))
    return Inputs(adjacency, torch.empty(len(adjacency), 0).float(), members=members_of(members.indptr.diff()))


def _targets(graph: Inputs, s: StructuralSettings) -> Tensor:
    """The centralities, and the cluster in a last column."""
    pattern, size, clusters = graph.graph.pattern, len(graph.graph), graph.clusters
    ranked = (
        centralities_of(pattern, None, s.seed)
        if s.rank_weight
        else torch.zeros(size, len(CENTRALITIES), dtype=torch.float32)
    )
    if clusters is None:
        clusters = communities(pattern) if s.cluster_weight else torch.zeros(size, dtype=torch.int64)
    return torch.cat([ranked, clusters.masked_fill(clusters >= MAX_CLUSTERS, -1)[:, None]], 1)


def training_corpus(inputs: Inputs, s: StructuralSettings, with_targets: bool) -> Inputs:
    """A collection whose features are the centralities. Nodes outside a graph's 16 largest clusters have -1."""
    graph = inputs.graph.pattern.moved(Tensor.cpu)
    if inputs.members is None and s.batch_size and s.batch_size < graph.num_rows:
        corpus = _pieces(graph, s.batch_size, Draws(s.seed, "pieces"))
    else:
        members = inputs.members.moved(Tensor.cpu) if inputs.members else members_of(torch.tensor([graph.num_rows]))
        corpus = Inputs(
            SparseMatrix.ones(graph), torch.empty(graph.num_rows, 0).float(), members=members, clusters=inputs.clusters
        )
    if not with_targets:
        return corpus
    singles = torch.arange(len(corpus)).split(1)
    targets = torch.cat(
        [*inputs.runtime.map(lambda one: _targets(corpus.take_graphs(one), s), singles, "Centralities")]
    )
    return replace(corpus, features=targets[:, :-1].contiguous(), clusters=targets[:, -1].long())
