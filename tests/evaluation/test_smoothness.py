import sys

import dgl
import networkx as nx
import pytest
import torch

from dglgcl._graph.adjacency import to_adjacency
from dglgcl.evaluation import smoothness
from tests.support import communities, randn


def dense_smoothness(x, adjacency):
    unit, edges = torch.nn.functional.normalize(x.double()), adjacency.to_dense().double()
    loops = edges + torch.eye(len(x))
    near, remote = (
        (((1 - unit @ unit.T) * mask).sum(1) / mask.sum(1)).nanmean().item() for mask in (edges, loops @ loops == 0)
    )
    return {"neighbors": near, "remote": remote, "gap": remote - near, "ratio": (remote - near) / near}


@pytest.mark.parametrize(("sample", "tolerance"), [(2048, 1e-4), (300, 0.1)])
def test_exact_and_sampled(sample, tolerance, monkeypatch):
    monkeypatch.setattr(sys.modules[smoothness.__module__], "SAMPLE", sample)
    graph, x, _ = communities(size=900)
    adjacency, x = to_adjacency(dgl.add_nodes(graph, 2)), torch.cat([x, randn(2, 12)])
    assert smoothness(x, adjacency) == pytest.approx(dense_smoothness(x, adjacency), rel=tolerance)


def test_what_is_not_defined_is_none():
    star, empty = (to_adjacency(dgl.from_networkx(graph)) for graph in (nx.star_graph(4), nx.empty_graph(5)))
    assert [name for name, value in smoothness(randn(5, 3), star).items() if value is not None] == ["neighbors"]
    assert [name for name, value in smoothness(randn(5, 3), empty).items() if value is not None] == ["remote"]
