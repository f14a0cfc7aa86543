from unittest.mock import patch

import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import encoders
from dglgcl._utils.randomness import Draws
from dglgcl.augment import drop_edges, mask_features
from tests.support import close, randn, random_mask, seeds, sparse


@given(st.lists(st.sampled_from([2, 5, 9]), min_size=2, max_size=4), st.booleans(), seeds)
def test_training_and_inference_compute_the_layers(widths, as_sparse, seed):
    dense, x = randn(23, 23, seed=seed) * random_mask(23, 23, 0.2, seed) / 2, randn(23, widths[0])
    gcn, h = encoders.GCN(widths, dropout=0), x.double()
    for depth, layer in enumerate(gcn.layers):
        layer.bias.data = randn(len(layer.bias), seed=depth)
        h = dense.double() @ ((h.relu() if depth else h) @ layer.weight.double() + layer.bias.double())
    blocks, features = [sparse(dense)] * len(gcn.layers), sparse(x) if as_sparse else x
    close(gcn(blocks, features, Draws(0, "test")), h)
    with patch.object(encoders.inference, "_ROWS_AT_ONCE", 7):
        close(gcn.infer(blocks, features), h)


def test_masking_takes_the_same_columns_from_all_rows_without_rescaling():
    x, nodes = randn(9, 10), torch.tensor([4, 1])
    dense, columns = mask_features(x, nodes, 0.39, Draws(0, "test"))
    assert len(columns) == 7 and torch.equal(dense, x[nodes][:, columns])
    masked = mask_features(sparse(x), nodes, 0.39, Draws(0, "test"))[0].to_dense()
    assert torch.equal(masked, torch.zeros(2, 10).index_copy_(1, columns, dense))


def test_edge_dropping_rescales_and_leaves_the_graph_alone():
    graph = sparse(torch.ones(100, 100))
    dropped = drop_edges(graph, 0.75, Draws(0, "test"))
    assert 2300 < dropped.pattern.num_entries < 2700 and (dropped.values == 4).all() and (graph.values == 1).all()
    assert not torch.equal(dropped.to_dense(), dropped.to_dense().T)
