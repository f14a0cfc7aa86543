import dgl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import InputError
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._graph.operators import normalized, symmetric_shares
from tests.support import close, leaves, randn, same_values_and_gradients, sparse

edges = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from([0, 0.5, 1, 3])), max_size=40)


@given(edges, st.booleans(), st.sampled_from([torch.int32, torch.int64]), st.sampled_from(["coo", "csr", "csc"]))
def test_any_graph_becomes_simple_and_undirected(rows, weighted, idtype, layout):
    graph = dgl.graph(([u for u, _, _ in rows], [v for _, v, _ in rows]), num_nodes=9, idtype=idtype).formats(layout)
    if weighted:
        graph.edata["w"] = torch.tensor([w for _, _, w in rows], dtype=torch.float64)
    expected = torch.zeros(9, 9)
    for u, v, w in rows:
        expected[u, v] = expected[v, u] = max(expected[u, v], (w if weighted else 1) * (u != v))
    adjacency = to_adjacency(graph)
    close(adjacency.to_dense(), expected)
    assert torch.equal(adjacency.pattern.indices.long(), expected.nonzero()[:, 1])
    assert graph.formats()["created"] == [layout]


@pytest.mark.parametrize("weight", [-1, torch.nan, torch.inf])
def test_bad_weights_are_refused(weight):
    graph = dgl.graph(([0], [1]))
    graph.edata["w"] = torch.tensor([float(weight)])
    with pytest.raises(InputError, match="edge weights"):
        to_adjacency(graph)


def test_gradients_pass_through_the_degrees():
    (ours,), (precise,) = leaves(randn(6, 6).abs() + 0.1)
    scales = precise.sum(1).rsqrt()
    same_values_and_gradients(
        normalized(sparse(ours)).to_dense(), [ours], precise * scales * scales[:, None], [precise]
    )


def test_symmetric_shares():
    ids = torch.tensor([[2, 1], [0, 3], [3, 1], [0, 1]])
    chosen = torch.zeros(4, 4).scatter_(1, ids, 1)
    close(symmetric_shares(ids).to_dense(), (chosen + chosen.T) / 2)
