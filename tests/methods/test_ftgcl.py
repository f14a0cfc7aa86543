"""FT-GCL against a dense float64 version of the paper, and its views."""

import dgl
import pytest
import torch
import torch.nn.functional as F

import dglgcl
from dglgcl import FTGCL, InputError
from dglgcl._utils.array_cache import cache_folder
from dglgcl._utils.randomness import Draws
from dglgcl.methods.ftgcl.views import cut, rankings
from dglgcl.objective import Batch
from tests.support import close, communities, dense_attention, dense_channel_loss, distances, objective_of, randn

SMALL = {"readout": "last", "out_dim": 7, "proj_dim": 5, "temperature": 0.5}


def dense_layer(kind, adjacency, h, p, self_weight):
    eye, z = torch.eye(len(h)).double(), h @ p["weight"]
    if kind == "sage":
        return adjacency / adjacency.sum(1, keepdim=True).clamp(min=1) @ z + h @ p["own_weight"] + p["bias"]
    loops, degrees = adjacency + eye, adjacency.sum(1) + 1
    weights = loops / (degrees[:, None] if kind == "gat" else (degrees[:, None] * degrees).sqrt())
    weights = (1 - self_weight) * weights + self_weight * eye
    return (dense_attention(weights, *(z @ p["attention"]).T) if kind == "gat" else weights) @ z + p["bias"]


@pytest.mark.parametrize("width", [3, 40], ids=["aggregates first", "multiplies first"])
@pytest.mark.parametrize("batches", [{}, {"batch_size": 30, "fanouts": (-1, -1)}], ids=["full", "sampled"])
@pytest.mark.parametrize(
    ("kind", "activation", "positive"), [("gat", "prelu", False), ("sage", "elu", True), ("gcn", "prelu", True)]
)
def test_a_step_is_the_papers(kind, activation, positive, batches, width):
    graph, x, _ = communities(size=30, width=width)
    settings = {"encoder": kind, "activation": activation, "positive_in_denominator": positive, "k": 3}
    model, objective = objective_of(FTGCL(**SMALL, **settings, **batches, scaling="raw"), graph, x)
    p = {name: value.detach().double().requires_grad_() for name, value in objective.network.named_parameters()}

    def encode(adjacency):
        h = x.double()
        for depth in range(2):
            own = {name.rpartition(".")[2]: value for name, value in p.items() if f"layer{depth}" in name}
            h = dense_layer(kind, adjacency, h, own, model.settings_.self_weight)
            h = F.prelu(h, p["encoder.slopes"]) if activation == "prelu" else F.elu(h)
        return h

    given = model.inputs(graph, x).adjacency.to_dense().double()
    view = torch.zeros_like(given).scatter_(1, distances(x, "cosine").argsort(1)[:, :3], 1.0)
    heads = [
        F.elu(encode(a) @ p["head_in.weight"] + p["head_in.bias"]) @ p["head_out.weight"] + p["head_out.bias"]
        for a in (given, view)
    ]
    expected = dense_channel_loss(*heads, 0.5, positive)
    actual = objective.loss(Batch(Draws(0, "order").permutation(30), not batches), Draws(0, "step"))
    close(actual, expected)
    close(model.embed(graph, x), encode(given))
    gradients = torch.autograd.grad(actual, list(objective.network.parameters()))
    for ours, theirs in zip(gradients, torch.autograd.grad(expected, list(p.values())), strict=True):
        close(ours, theirs, 1e-3)


def test_views_come_in_turn_with_a_k_from_their_range():
    _, objective = objective_of(FTGCL(**SMALL, min_k=2, k=4, topology_k=2), *communities()[:2])
    asked, view = [], objective.view
    objective.view = lambda *which: asked.append(which) or view(*which)
    for step in range(45):
        objective.loss(Batch(torch.arange(60), True, step, step), Draws(0, "step", step))
    assert [name for name, _ in asked] == ["feature", "topology", "neighborhood"] * 15
    assert {k for name, k in asked if name == "topology"} == {1, 2}
    assert {k for name, k in asked if name != "topology"} == {2, 3, 4}


def test_a_huge_graph_gets_narrower_and_centred_rows(monkeypatch, tmp_path):
    monkeypatch.setattr("dglgcl.methods.base.defaults.HUGE_FROM", 60)
    data, settings = communities()[:2], {"readout": "last", "epochs": 2, "fanouts": (-1, -1)}
    FTGCL(**settings).fit(*data).save(tmp_path / "model")
    plain = FTGCL(**settings, center=False).fit(*data).embed(*data)
    close(dglgcl.load(tmp_path / "model").embed(*data), plain - plain.mean(0))
    assert plain.shape == (60, 256) and FTGCL(epochs=0).fit(*communities(59)[:2]).embedding_dim_ == 512


def test_a_view_has_a_direction_and_no_edge_between_unlike_nodes():
    x = torch.tensor([[1.0, 0, 0], [1, 0.1, 0], [1, 0.5, 0], [0, 0, 1]])
    model, _ = objective_of(FTGCL(**SMALL), dgl.graph(([0], [3])), x)
    ids = rankings(model.inputs(dgl.graph(([0], [3])), x), lambda _: x, model.settings_)["feature"]
    assert ids.tolist() == [[1, 2, -1], [0, 2, -1], [1, 0, -1], [-1, -1, -1]]
    chosen = torch.tensor([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    assert torch.equal(cut(ids, 1, "from_chosen").to_dense(), chosen)
    assert torch.equal(cut(ids, 1, "to_chosen").to_dense(), chosen.T)


def test_views_are_cached_by_their_data_and_survive_damage():
    graph, x, _ = communities()

    def fit(graph=graph, x=x, **settings):
        model = FTGCL(**SMALL, epochs=3, **settings).fit(graph, x)
        return model.embed(graph, x), model.history_.searches

    uncached, _ = fit(cache=False)
    assert not list(cache_folder().iterdir())
    assert "cached" not in fit()[1] and fit(seed=1)[1] == ["cached"] and torch.equal(fit()[0], uncached)
    fit(x=x + randn(60, 12)), fit(graph=communities(seed=1)[0]), fit(wl_iterations=1)
    files = list((cache_folder() / "views").iterdir())
    assert len(files) == 3 + 2 + 2 + 1
    for file in files:
        content = bytearray(file.read_bytes())
        content[300] ^= 1
        file.write_bytes(content)
    again, searches = fit()
    assert torch.equal(again, uncached) and "cached" not in searches


def test_a_setting_displaces_what_a_preset_ties_to_it():
    graph, x, _ = communities()
    assert FTGCL(preset="paper-citeseer", k=3, topology_k=1, epochs=0).fit(graph, x).settings_.min_k == 3
    model = FTGCL(preset="computers", num_layers=3, full_graph=True, hidden_dim=9, **SMALL, activation="prelu")
    assert model.fit(graph, x).embed(graph, x).shape == (60, 7) and model.settings_.batch_size is None


def test_constant_features_are_refused():
    with pytest.raises(InputError, match="same features"):
        FTGCL().fit(communities()[0], torch.ones(60, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_k": 9}, "min_k=9"),
        ({"views": "feature,shape"}, "'shape'"),
        ({"fanouts": (5,)}, "fanouts"),
        ({}, "a graph"),
    ],
)
def test_bad_input_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        FTGCL(**settings).fit(None, randn(9, 3))
