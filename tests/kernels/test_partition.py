import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl._graph import to_adjacency
from dglgcl.structure import block_model
from dglgcl_kernels import induced, partition
from tests.support import randn, random_mask, seeds, sparse


@given(st.integers(1, 60), st.integers(1, 70), seeds)
def test_no_part_has_more_than_its_share_and_an_induced_graph_is_the_submatrix(size, count, seed):
    weights = (randn(size, size, seed=seed).abs() * random_mask(size, size, 0.2, seed)).triu(1)
    graph = sparse(weights + weights.T)
    parts = partition(graph.pattern, count, seed)
    assert parts.max() < count and parts.long().bincount().max() <= -(-size // count)
    nodes = (parts <= parts.median()).nonzero()[:, 0]
    assert torch.equal(induced(graph, nodes).to_dense(), graph.to_dense()[nodes][:, nodes])


def test_parts_keep_many_more_edges_than_chance():
    graph = to_adjacency(block_model(3000, 30, mean_degree=16, ratio=100, exponent=3)).pattern
    parts = partition(graph, 10, 0)
    assert (parts[graph.rows] == parts[graph.indices]).float().mean() > 0.5
