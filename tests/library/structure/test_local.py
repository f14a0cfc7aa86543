import dgl
import networkx as nx
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl.graphs import to_adjacency
from dglgcl.structure.local import local_statistics
from tests.support import close, seeds


@given(st.integers(1, 40), st.sampled_from([0.0, 0.1, 0.5]), seeds)
def test_local_statistics_are_networkxs(size, density, seed):
    graph = nx.gnp_random_graph(size, density, seed)
    degree, cores, clustering = graph.degree, nx.core_number(graph), nx.clustering(graph)
    expected = [
        [degree[v], cores[v], (degree[v] - 1) * sum(degree[u] - 1 for u in graph[v]), clustering[v]] for v in graph
    ]
    close(local_statistics(to_adjacency(dgl.from_networkx(graph)).pattern), torch.tensor(expected))
