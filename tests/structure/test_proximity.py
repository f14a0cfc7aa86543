"""What a graph without features gets."""

import dgl
import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, Propagation
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._graph.operators import gcn_operator
from dglgcl.structure.proximity import count_regions, spread
from tests.support import close, communities, randn, seeds


def nearest(rows, among):
    return torch.cdist(*(torch.nn.functional.normalize(side) for side in (rows, among))).argmin(1)


@given(seeds, st.integers(2, 6))
def test_the_coordinates_follow_the_dense_iteration(seed, width):
    adjacency = to_adjacency(communities(size=40, seed=seed)[0])
    looped = adjacency.to_dense().double() + torch.eye(40)
    degrees = looped.sum(1) + adjacency.to_dense().sum(1).mean()
    hop = 0.95 * looped / (degrees[:, None] * degrees).sqrt() + 0.05 * torch.eye(40)
    x = randn(40, width, seed=seed).double()
    for _ in range(6):
        x = torch.nn.functional.normalize(hop.matrix_power(4) @ x)
        left, _, right = torch.linalg.svd(x - x.mean(0), full_matrices=False)
        x = left @ right
    close(spread(adjacency, randn(40, width, seed=seed)), torch.nn.functional.normalize(x), 5e-3)


def test_regions_are_about_the_trace():
    adjacency = to_adjacency(dgl.from_networkx(nx.connected_caveman_graph(100, 5)))
    exact = gcn_operator(adjacency).to_dense().double().matrix_power(40).trace()
    assert count_regions(adjacency) == pytest.approx(float(exact), rel=0.15)


@pytest.mark.parametrize("method", [SAIL, FTGCL, SUBLIME, AutoGCL, Propagation])
@pytest.mark.parametrize(
    "shape",
    [nx.cycle_graph(40), nx.complete_graph(12), nx.complete_bipartite_graph(9, 9), nx.random_regular_graph(3, 50, 0)],
)
def test_a_regular_graph_gives_no_identical_rows(method, shape):
    graph = dgl.from_networkx(shape)
    rows = method(epochs=2).fit(graph).embed(graph)
    assert torch.pdist(rows).min() > 0.01 * rows.norm(dim=1).mean()


@pytest.mark.parametrize("method", [SAIL, Propagation])
def test_new_nodes_are_placed_among_their_neighbours(method):
    """The old nodes are a random part of the new graph, so that their numbers change."""
    graph = dglgcl.structure.block_model(900, 6, mean_degree=16, ratio=40, exponent=8)
    order, blocks = torch.randperm(900, generator=torch.Generator().manual_seed(0)), graph.ndata["block"]
    before = dgl.node_subgraph(graph, order[:810])
    model = method(epochs=5).fit(before)
    old, grown = model.embed(before), model.embed(graph)
    assert torch.cosine_similarity(old, grown[order[:810]]).mean() > 0.95
    assert (blocks[order[nearest(grown[order[810:]], old)]] == blocks[order[810:]]).float().mean() > 0.9


def test_another_graph_gets_coordinates_of_its_own(tmp_path):
    first, second = (dglgcl.structure.block_model(600, blocks, 16, 40, 8, seed=blocks) for blocks in (3, 6))
    second = dgl.reorder_graph(second, "custom", permute_config={"nodes_perm": randn(600).argsort()}, store_ids=False)
    Propagation().fit(first).save(tmp_path / "model")
    model, blocks = dglgcl.load(tmp_path / "model"), second.ndata["block"]
    own = model.prepare(model.inputs(second, None)).features[:, 4:]
    assert (blocks[300:][nearest(own[:300], own[300:])] == blocks[:300]).float().mean() > 0.9
    assert torch.equal(model.embed(first), Propagation().fit(first).embed(first))


def test_named_nodes_keep_their_places_when_a_file_grows(tmp_path):
    lines = [f"n{a},n{b}\n" for a, b in nx.connected_caveman_graph(20, 6).edges]
    (tmp_path / "old.csv").write_text("".join(lines))
    (tmp_path / "new.csv").write_text("".join(["a newcomer,n7\n", *lines]))
    old, new = (dglgcl.load_dataset(tmp_path / f"{name}.csv") for name in ("old", "new"))
    model = Propagation().fit(old.graph)
    assert new.node_ids[0] == "a newcomer"
    assert torch.cosine_similarity(model.embed(old.graph), model.embed(new.graph)[1:]).mean() > 0.99
