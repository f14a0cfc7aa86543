"""The multi-scale readout and `Propagation`. A projection may turn the columns, so inner products are compared."""

import pickle
from unittest.mock import patch

import dgl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, Propagation
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import inference
from dglgcl.encoders.basis import Basis, RowNormalizer
from dglgcl.methods.base import node_method
from tests.support import close, collection, communities, dense_graph, randn, random_mask, seeds, sparse

every_encoder = pytest.mark.parametrize("method", [SAIL, FTGCL, SUBLIME, AutoGCL])


def levelled(rows):
    centred = rows - rows.mean(0)
    squares = centred.square().sum(1, keepdim=True)
    return centred / (squares + 2 / rows.shape[1] * squares.median()).sqrt()


def dense_operator(graph):
    joined = (dense_graph(graph) + dense_graph(graph).T > 0).double().fill_diagonal_(1)
    return joined / (joined.sum(1)[:, None] * joined.sum(1)).sqrt()


def dense_scales(operator, x, hops):
    walks = [levelled((x - x.mean(0)).double() / x.std(0))]
    for _ in range(hops):
        walks.append(0.98 * operator @ walks[-1] + 0.02 * walks[0])
    return [walks[0], walks[2], walks[hops]]


def best_inner_products(joined, width):
    left, values, _ = torch.linalg.svd(joined, full_matrices=False)
    return (left[:, :width] * values[:width].square()) @ left[:, :width].T


@given(seeds, st.integers(2, 9), st.integers(2, 12), st.sampled_from([1, 4, 40]))
def test_propagation_is_the_best_projection_of_its_three_scales(seed, width, hops, out_dim):
    graph, x, _ = communities(size=41, width=width, seed=seed)
    model = Propagation(far_hops=hops, out_dim=out_dim).fit(graph, x)
    rows = model.embed(graph, x)
    own, near, far = map(levelled, dense_scales(dense_operator(graph), x, hops))
    assert rows.shape == (41, out_dim) and rows.std(0).min() > 0
    close(rows @ rows.T, best_inner_products(torch.cat([own, near, far], 1), out_dim), 2e-3)


@pytest.mark.parametrize("form", [sparse, lambda x: x], ids=["sparse", "dense"])
def test_wide_features_keep_their_main_directions(form):
    x = randn(300, 128) @ (randn(128, 400, seed=1) * random_mask(128, 400, 0.1, 2)) + 0.05 * randn(300, 400, seed=3)
    basis = Basis(400)
    basis.fit(form(x), torch.arange(300), Draws(0, "test"))
    right = torch.linalg.svd(x.double()).Vh[:128]
    close(basis.axes @ basis.axes.T, right.T @ right, 1e-3)


def test_a_scale_that_holds_only_rounding_adds_nothing():
    leveller, rows = RowNormalizer(5), 1 + 1e-7 * randn(50, 5)
    leveller.fit(rows)
    assert not leveller(rows).any()


def test_sublime_reads_out_over_its_learned_graph():
    graph, x, _ = communities()
    model = SUBLIME(epochs=2, k=3, far_hops=5).fit(graph, x)
    far = next(rows for name, rows in model._scales(model.inputs(graph, x)) if name == "far")
    close(far, dense_scales(dense_graph(model.learned_graph_).double(), x, 5)[2])
    assert (far - dense_scales(dense_operator(graph), x, 5)[2]).abs().max() > 0.01


@every_encoder
def test_last_is_the_encoders_output_and_both_readouts_have_out_dim_columns(method):
    graph, x, _ = communities()
    last, multiscale = (method(epochs=1, out_dim=200, readout=kind).fit(graph, x) for kind in ("last", "multiscale"))
    prepared = last.prepare(last.inputs(graph, x))
    close(last.embed(graph, x), last.encoder_.infer([prepared.graph] * last.encoder_.hops, prepared.features))
    assert multiscale.embed(graph, x).shape == last.embed(graph, x).shape == (60, 200)
    with pytest.raises(InputError, match="out_dim=200 columns, not 7"):
        method(out_dim=200, encoder_dim=7, readout="last").fit(graph, x)


def test_a_collection_has_no_multiscale_readout():
    with pytest.raises(InputError, match="'sums' or 'mean'"):
        AutoGCL(readout="multiscale").fit(collection(4)[0])


@pytest.mark.parametrize("method", [SAIL, Propagation])
def test_rows_in_pieces_and_on_disk_are_the_same(method, tmp_path):
    graph, x, _ = communities(size=100)
    model = method(epochs=1, region_dim=6).fit(graph, x)
    whole = model.embed(graph, x)
    with patch.object(inference, "_ROWS_AT_ONCE", 32):
        close(model.embed(graph, x), whole)
        close(model.embed(graph, x, out=tmp_path / "rows.npy"), whole)
        close(model.embed(graph, x, nodes=torch.arange(70).flip(0)), whole[:70].flip(0))


def test_a_new_component_changes_no_other_row_and_a_copy_gets_its_originals():
    graph, x, _ = communities()
    model = SAIL(epochs=2).fit(graph, x)
    close(model.embed(dgl.batch([graph, graph]), x.repeat(2, 1)), model.embed(graph, x).repeat(2, 1))


def test_only_a_graph_of_very_many_regions_gets_columns_for_them():
    nodes = torch.arange(3000)
    triangles, hub = dgl.graph((nodes, nodes // 3 * 3 + (nodes + 1) % 3)), dgl.graph((nodes[:50], 0 * nodes[:50]))
    lonely = dgl.add_nodes(hub, 2950)
    widths = [Propagation().fit(graph, randn(3000, 4)).settings_.region_dim for graph in (triangles, lonely)]
    assert widths == [256, 0]


def test_propagation_without_a_graph_joins_nearest_neighbours(tmp_path):
    _, x, labels = communities(noise=1.5, size=300)
    Propagation(k=10).fit(None, x).save(tmp_path / "model")
    model = dglgcl.load(tmp_path / "model")

    def gap(rows):
        cosines = torch.cosine_similarity(rows[:, None], rows, dim=2)
        return cosines[labels[:, None] == labels].mean() - cosines.mean()

    assert gap(model.embed(None, x)) > 1.3 * gap(x - x.mean(0)) and not model.history_.losses
    assert model.embed(None, x[:5]).isfinite().all() and model.embed(None, x[:1]).isfinite().all()
    with pytest.raises(InputError, match="needs a graph"):
        Propagation().fit(communities(size=300)[0], x).embed(None, x)


def test_propagation_is_the_baseline_beside_a_score():
    graph, x, labels = communities(size=150, noise=3)
    dataset = dglgcl.data.Dataset("toy", graph, x, labels)
    baseline = dglgcl.evaluate(SAIL(epochs=1, out_dim=2).fit(graph, x), dataset)["probe"]["training_free"]
    assert baseline == dglgcl.evaluate(Propagation().fit(graph, x), dataset)["probe"]["trained"]


def test_the_first_embed_takes_over_the_fits_scales_but_only_for_the_same_data():
    graph, x, _ = communities()
    other = dgl.add_edges(graph, [0], [31])
    for edges, passes in [(graph, 0), (other, 1)]:
        model = Propagation().fit(graph, x)
        copied = pickle.loads(pickle.dumps(model))
        with patch.object(node_method, "ranges", wraps=node_method.ranges) as ranges:
            first = model.embed(edges, x)
            assert ranges.call_count == passes
            assert torch.equal(first, model.embed(edges, x)) and torch.equal(first, copied.embed(edges, x))
            assert ranges.call_count == passes + 2
