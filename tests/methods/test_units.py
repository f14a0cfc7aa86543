"""No result depends on a column's unit or on the edge weights', and none is saved collapsed."""

import dgl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, Propagation, StructuralPretraining
from dglgcl._inputs.features import check_features
from dglgcl._inputs.scaling import Scaler, choose_scaling
from tests.support import close, collection, communities, randn, random_mask, seeds, sparse

every_method = pytest.mark.parametrize("method", [SAIL, FTGCL, SUBLIME, AutoGCL, Propagation])


def features(density, seed=0):
    return randn(60, 80, seed=seed).abs() * random_mask(60, 80, density, seed)


def scaled(x):
    scaler = Scaler(choose_scaling(x := check_features(x), None), x.shape[1])
    scaler.fit(x)
    return scaler(x).to_dense()


@given(seeds, st.sampled_from([0.05, 0.4, 1]))
def test_default_scaling_ignores_units(seed, density):
    x = features(density, seed)
    close(scaled(x * (4 * randn(80, seed=seed)).exp()), scaled(x))


@pytest.mark.parametrize("form", [sparse, lambda x: x], ids=["sparse", "dense"])
def test_the_formula_of_tfidf(form):
    x, scaler = features(0.2) * randn(80).sign(), Scaler("tfidf", 80)
    scaler.fit(form(x))
    counts = (x != 0).sum(0).double()
    weighed = x * counts / x.abs().sum(0) * (1 + (61 / (1 + counts)).log())
    close(scaler(form(x)).to_dense(), torch.nn.functional.normalize(weighed))


@every_method
@pytest.mark.parametrize("density", [0.05, 1])
def test_other_units_give_the_same_embeddings(method, density):
    """The units are powers of two, so that rounding is the same."""
    graph, x = communities()[0], features(density)
    graph.edata["w"] = randn(graph.num_edges()).exp()
    expected = method(epochs=2, out_dim=8).fit(graph, x).embed(graph, x)
    graph.edata["w"], x = graph.edata["w"] * 2.0**-20, x * 2 ** (8 * randn(80)).round()
    close(method(epochs=2, out_dim=8).fit(graph, x).embed(graph, x), expected)


def test_a_collection_ignores_units():
    graphs, model = collection(6)[0], AutoGCL(epochs=2, hidden_dim=8)
    expected = model.fit(graphs).embed(graphs)
    for graph in graphs:
        graph.ndata["feat"] = graph.ndata["feat"] * torch.tensor([2.0**-12, 1, 2**15])
    close(model.fit(graphs).embed(graphs), expected)


def words_and_incomes():
    graph, _, labels = communities(size=150)
    words = random_mask(150, 90, 0.02, 1) | (random_mask(150, 90, 0.15, 2) & (torch.arange(90) % 3 == labels[:, None]))
    return graph, torch.cat([words, 50_000 * (0.5 * randn(150, 1)).exp()], 1), labels


@every_method
def test_a_column_of_incomes_does_not_erase_the_words(method):
    graph, x, labels = words_and_incomes()
    rows = torch.nn.functional.normalize(method(epochs=3).fit(graph, x).embed(graph, x))
    assert (labels[(rows @ rows.T).fill_diagonal_(-1).argmax(1)] == labels).float().mean() > 0.9


def test_collapsed_embeddings_are_an_error_and_leave_no_run(cli, tmp_path):
    graph, x, _ = words_and_incomes()
    with pytest.raises(InputError, match=r"collapsed.*scaling"):
        SAIL(epochs=3, scaling="l2", readout="last").fit(graph, x)
    with pytest.raises(InputError, match="collapsed"):
        Propagation(scaling="raw").fit(graph, torch.ones(150, 3))
    ring = dgl.graph((torch.arange(30), torch.arange(30).roll(1)))
    with pytest.raises(InputError, match="same structure"):
        StructuralPretraining(epochs=2).fit(ring)
    (tmp_path / "ring.csv").write_text("".join(f"{node},{(node + 1) % 30}\n" for node in range(30)))
    assert "collapsed" in cli("train sail ring.csv --set proximity_dim=0 --epochs 2 --out run")[1]
    assert not list(tmp_path.glob("run/*.*"))


@pytest.mark.parametrize("density", [0.05, 0.6])
def test_the_formula_of_max(density):
    x = randn(40, 70) * random_mask(40, 70, density, 0)
    (scaler := Scaler("max", 70)).fit(features := check_features(x))
    close(scaler(features).to_dense(), (x / x.abs().amax(0)).nan_to_num())
