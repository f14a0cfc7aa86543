import dgl
import networkx as nx
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl._graph.adjacency import to_adjacency
from dglgcl._inputs.collections import members_of
from dglgcl.structure.local import local_statistics, min_max_scaled
from tests.support import close, seeds


@given(st.integers(1, 40), st.sampled_from([0.0, 0.1, 0.5]), st.integers(1, 3), seeds)
def test_local_statistics_are_networkxs(size, density, hops, seed):
    graph = nx.gnp_random_graph(size, density, seed)
    degree, cores, clustering = graph.degree, nx.core_number(graph), nx.clustering(graph)
    expected = [
        [
            degree[v],
            cores[v],
            (degree[v] - 1) * sum(degree[u] - 1 for u in nx.descendants_at_distance(graph, v, hops)),
            clustering[v],
        ]
        for v in graph
    ]
    close(local_statistics(to_adjacency(dgl.from_networkx(graph)).pattern, hops), torch.tensor(expected))


def test_each_graph_is_scaled_on_its_own():
    counts = torch.tensor([[1.0, 2, 0], [3, 2, 8], [2, 2, 2], [9, 9, 9]])
    scaled = min_max_scaled(
        torch.cat([counts.log1p(), torch.full((4, 1), 0.3)], 1), members_of(torch.tensor([3, 0, 1])), False
    )
    close(scaled, torch.tensor([[0, 0, 0, 0.3], [1, 0, 1, 0.3], [0.5, 0, 0.25, 0.3], [0, 0, 0, 0.3]]))
