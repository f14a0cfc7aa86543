import dgl
import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from dglgcl._graph.adjacency import to_adjacency
from dglgcl.structure import block_model, centralities, generate_graphs
from dglgcl.structure.centrality import communities
from tests.support import close, dense_graph, seeds


@given(st.integers(4, 30), st.sampled_from([0.1, 0.4]), seeds)
def test_exact_centralities_are_networkxs(size, density, seed):
    graph = nx.gnp_random_graph(size, density, seed)
    graph.add_edge(0, 1)
    ours = centralities(dgl.from_networkx(graph)).T
    measures = nx.betweenness_centrality, nx.closeness_centrality, nx.subgraph_centrality
    between, closeness, subgraph = (torch.tensor([measure(graph)[v] for v in graph]) for measure in measures)
    close(ours[1:], torch.stack([between * (size - 2) / size, closeness, subgraph.log()]))
    if nx.is_connected(graph):
        close(ours[0], torch.tensor(list(nx.eigenvector_centrality_numpy(graph).values())))


def test_estimates_rank_like_the_exact_values_and_repeat():
    graph = dgl.add_nodes(block_model(900, 3, 8, 4, 2.5), 5)
    estimates = centralities(graph, exact=False)
    for pair in zip(estimates.T, centralities(graph).T, strict=True):
        assert spearmanr(*pair).statistic > 0.93
    close(estimates, centralities(graph, exact=False), 1e-6)


def test_a_dense_component_does_not_drown_a_sparse_one():
    sparse, order = nx.barabasi_albert_graph(150, 2, 0), torch.randperm(270, generator=torch.Generator().manual_seed(0))
    graph = dgl.node_subgraph(dgl.from_networkx(nx.disjoint_union(sparse, nx.complete_graph(120))), order)
    truth = centralities(dgl.from_networkx(sparse))[:, 3]
    for exact, tolerance in ((True, 1e-4), (False, 0.4)):
        close(centralities(graph, exact=exact)[order.argsort()[:150], 3], truth, tolerance)


def test_communities_find_planted_blocks():
    graph = block_model(300, 3, 20, 30, 9)
    found, blocks = communities(to_adjacency(graph).pattern), graph.ndata["block"]
    assert ((found[:, None] == found) == (blocks[:, None] == blocks)).float().mean() > 0.98


def test_the_block_model_has_its_degree_ratio_and_tail():
    graph = block_model(20_000, 4, 10, 5, 3)
    blocks, degrees = graph.ndata["block"][torch.stack(graph.edges())], graph.in_degrees().float()
    assert degrees.mean() == pytest.approx(10, rel=0.03)
    assert (blocks[0] == blocks[1]).float().mean() == pytest.approx(5 / (5 + 3), abs=0.02)
    assert ((degrees > 30).sum() / (degrees > 60).sum()).log2() == pytest.approx(3 - 1, abs=0.5)


def test_generated_graphs_are_simple_and_seeded():
    first, again = ([dense_graph(graph) for graph in generate_graphs(3, 20, 40)] for _ in range(2))
    for a, b in zip(first, again, strict=True):
        assert torch.equal(a, b) and torch.equal(a, a.T) and a.max() == 1 and not a.trace() and 20 <= len(a) <= 40
