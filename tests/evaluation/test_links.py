from unittest.mock import patch

import dgl
import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import InputError, evaluate_links
from dglgcl._graph.adjacency import to_adjacency
from dglgcl.data import Dataset
from dglgcl.evaluation import link_scores, split_edges, suite
from dglgcl.evaluation.links import EdgeSplit, Pairs
from dglgcl.methods import METHODS
from tests.support import communities, dense_graph, randn, seeds


@given(st.integers(14, 40), st.sampled_from([0.4, 0.7]), seeds)
def test_held_out_pairs_are_distinct_and_gone_in_both_directions(size, density, seed):
    graph = dgl.from_networkx(nx.gnm_random_graph(size, int(density * size * (size - 1) / 2), seed))
    graph.edata["w"] = randn(graph.num_edges()).exp()
    whole, split = to_adjacency(graph).to_dense(), split_edges(graph, seed)
    (i, j), is_edge = (torch.cat(parts, -1) for parts in zip(split.valid, split.test, strict=True))
    assert (i < j).all() and len((i * size + j).unique()) == len(i) and torch.equal(whole[i, j] > 0, is_edge)
    assert [int(part.is_edge.sum()) for part in (split.valid, split.test)] == [graph.num_edges() // n for n in (40, 20)]
    whole[i, j] = whole[j, i] = 0
    assert 2 * is_edge.sum() == len(i) and torch.equal(dense_graph(split.graph), whole)


def test_scores_by_hand():
    angles = torch.tensor([0.0, 0.1, 0.5, 1.0, 2.0])
    vectors = torch.stack([angles.cos(), angles.sin()], 1) * torch.tensor([1, 9, 1, 5, 1])[:, None]
    pairs = Pairs(torch.tensor([[4, 0, 3, 0], [0, 1, 0, 2]]), torch.tensor([False, True, True, False]))
    assert link_scores(vectors, pairs) == pytest.approx({"auc": 75, "ap": 100 * (1 + 2 / 3) / 2})


@pytest.mark.parametrize("with_features", [True, False])
@pytest.mark.parametrize("method", METHODS.values())
def test_held_out_edges_reach_nothing(method, with_features):
    (graph, x, _), model = communities(size=100), method(epochs=3, out_dim=16, lr=0.05)
    split, x = split_edges(graph), x if with_features else None
    scores = evaluate_links(model.fit(graph, x), Dataset("toy", graph, x))
    with patch.object(suite, "split_edges", lambda *_: EdgeSplit(split.graph, split.valid, split.test)):
        assert evaluate_links(method(epochs=3, out_dim=16, lr=0.05), Dataset("toy", split.graph, x)) == scores
    assert list(scores)[:3] == ["trained", "untrained", "training_free"]
    assert (scores["trained"] == scores["untrained"]) == (method.name == "propagation")


@pytest.mark.parametrize(
    ("graph", "message"), [(nx.path_graph(9), "at least 20 edges"), (nx.complete_graph(9), "without an edge")]
)
def test_graphs_with_too_few_pairs_are_refused(graph, message):
    with pytest.raises(InputError, match=message):
        split_edges(dgl.from_networkx(graph))
