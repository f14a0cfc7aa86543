"""SUBLIME as its users see it."""

import json
from unittest.mock import patch

import dgl
import numpy as np
import pytest
import safetensors.torch
import torch

import dglgcl
from dglgcl import SUBLIME, InputError, objective
from dglgcl._utils.digests import digest_of
from dglgcl.evaluation import Classifier
from dglgcl.methods.base.storage import read_model
from dglgcl.methods.sublime.anchor import Anchor
from dglgcl.methods.sublime.presets import CLASSIFIERS, PRESETS
from tests.support import communities, dense_graph, randn

SMALL = {"k": 4, "hidden_dim": 16, "out_dim": 8, "proj_dim": 8, "epochs": 3}
every_learner = pytest.mark.parametrize("learner", ["attentive", "mlp", "gnn", "fgp"])
both_batchings = pytest.mark.parametrize("batch_size", [None, 32])


@every_learner
@both_batchings
def test_training_lowers_the_loss_and_moves_the_graph(learner, batch_size):
    graph, x, _ = communities(size=120)
    settings = SMALL | {"learner": learner, "batch_size": batch_size, "lr": 0.01, "edge_drop": 0.1, "dropout": 0}
    model, untrained = (SUBLIME(**settings | {"epochs": epochs}).fit(graph, x) for epochs in (25, 0))
    losses, learned = model.history_.losses, dense_graph(model.learned_graph_)
    assert len(losses) == 25 * (4 if batch_size else 1) and np.mean(losses[-5:]) < np.mean(losses[:5]) - 0.2
    assert (learned - dense_graph(untrained.learned_graph_)).abs().max() > 0.005
    assert torch.equal(learned, learned.T) and learned.min() >= 0 and learned.diagonal().all()
    assert torch.linalg.eigvalsh(learned)[-1] == pytest.approx(1, abs=1e-4)


def test_edge_weights_count():
    graph = dgl.graph(([0, 0, 1, 2], [1, 2, 3, 3]))
    graph.edata["w"] = torch.tensor([9.0, 1, 1, 9])
    learned = dense_graph(SUBLIME(epochs=1, reweighting=0, feature_weight=0).fit(graph, randn(4, 2)).learned_graph_)
    assert learned[0, 1] == pytest.approx(9 * learned[0, 2])


@both_batchings
@pytest.mark.parametrize("x", [randn(2, 1), randn(33, 3), torch.eye(9, 4), torch.eye(9, 99)])
def test_degenerate_features_give_finite_results(x, batch_size):
    edgeless = dgl.graph(([], []), num_nodes=len(x))
    model = SUBLIME(epochs=2, batch_size=batch_size).fit(edgeless, x)
    assert model.settings_.mode == "inference" and model.embed(None, x).isfinite().all()


@pytest.mark.parametrize("x", [torch.zeros(9, 4), torch.zeros(9, 99), torch.ones(9, 4)])
def test_features_that_never_differ_are_refused(x):
    with pytest.raises(InputError, match=r"same features|collapsed"):
        SUBLIME(epochs=2).fit(None, x)


def test_the_anchor_moves_inside_an_epoch_and_by_default():
    graph, x, _ = communities(size=120)
    with patch.object(Anchor, "update", autospec=True, side_effect=Anchor.update) as update:
        model = SUBLIME(epochs=1, batch_size=4).fit(graph, x)
    assert (len(model.history_.losses), model.settings_.anchor_every, update.call_count) == (30, 10, 3)
    fixed = SUBLIME(epochs=1, batch_size=4, tau=1).fit(graph, x).history_.losses
    assert model.history_.losses[:10] == fixed[:10] and model.history_.losses[10:] != fixed[10:]


def test_the_learner_runs_even_where_the_features_say_nothing_about_the_edges():
    graph, x = communities(size=300)[0], randn(300, 12, seed=9)
    trained, untrained = (SUBLIME(epochs=epochs).fit(graph, x) for epochs in (5, 0))
    assert (dense_graph(trained.learned_graph_) - dense_graph(untrained.learned_graph_)).abs().max() > 0.005
    assert "attentive learner" in trained.describe()
    assert "no learner" in SUBLIME(epochs=1, readout="last").fit(graph, x).describe()


def test_size_alone_chooses_sampling(monkeypatch):
    monkeypatch.setattr(objective, "FULL_GRAPH_UP_TO", 59)
    monkeypatch.setattr(objective, "DEFAULT_BATCH_SIZE", 20)
    graph, x, _ = communities()
    chosen = SUBLIME(steps=7).fit(graph, x).settings_
    assert (chosen.batch_size, chosen.epochs) == (20, 3)
    assert SUBLIME(steps=1, full_graph=True).fit(graph, x).settings_.batch_size is None


def test_fgp_refuses_other_nodes():
    graph, x, _ = communities()
    with pytest.raises(InputError, match="FGP"):
        SUBLIME(**SMALL, learner="fgp").fit(graph, x).embed(graph, x.flip(0))


def with_value(value):
    return randn(60, 12).index_put_((torch.tensor(7), torch.tensor(2)), torch.tensor(value))


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({}, with_value(torch.nan), "NaN, first in row 7, column 2"),
        ({}, with_value(-torch.inf), "infinite value, first in row 7"),
        ({}, randn(59, 12), "59 rows, but the graph has 60 nodes"),
        ({}, randn(60), "must be a matrix"),
        ({"k": 60}, randn(60, 12), "k must .* not 60"),
        ({"hiden_dim": 3}, None, "unknown setting 'hiden_dim'; did you mean 'hidden_dim'"),
        ({"dropout": 1}, None, "dropout=1 is not valid"),
        ({"fanouts": (5,)}, None, "fanouts"),
        ({"preset": "corra"}, None, "unknown preset 'corra'"),
        ({"learner": "gnn", "mode": "inference"}, randn(60, 12), "refinement only"),
        ({"neighbors": "batch", "search_batch_size": 12}, randn(60, 12), "search_batch_size=12"),
    ],
)
def test_bad_input_is_refused_by_name(settings, x, message):
    with pytest.raises(InputError, match=message):
        SUBLIME(**settings).fit(communities()[0], x)


def test_all_pairs_on_a_large_graph_are_refused():
    with pytest.raises(InputError, match="neighbors='candidates'"):
        SUBLIME(learner="fgp", neighbors="exact").fit(None, randn(10_001, 2))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_presets_mode_and_classifier(preset):
    assert SUBLIME(preset=preset).settings.mode == ("inference" if preset.endswith("inference") else "refinement")
    assert Classifier.checked(CLASSIFIERS.get(preset, {}))


@every_learner
def test_the_learned_graph_is_saved(learner, tmp_path):
    model = SUBLIME(**SMALL, learner=learner).fit(*communities()[:2])
    model.save(tmp_path / "model")
    assert torch.equal(dense_graph(dglgcl.load(tmp_path / "model").learned_graph_), dense_graph(model.learned_graph_))


@pytest.mark.parametrize(
    ("damage", "message"), [("cut", "damaged"), ("newer", "version 99"), ("ids", "outside"), ("missing", "layer0")]
)
def test_a_bad_model_file_is_refused(damage, message, tmp_path):
    path = tmp_path / "model"
    SUBLIME(**SMALL).fit(None, randn(20, 3)).save(path)
    description, tensors = read_model(path)
    description["format_version"] = 99 if damage == "newer" else description["format_version"]
    tensors["graph.indices"] = tensors["graph.indices"] + (damage == "ids")
    if damage == "missing":
        del tensors["encoder.layer0.bias"]
    description["digest"] = digest_of([tensors[name].numpy() for name in sorted(tensors)], description)
    path.write_bytes(
        safetensors.torch.save(tensors, {"dglgcl": json.dumps(description)})[: -9 if damage == "cut" else None]
    )
    with pytest.raises(InputError, match=message):
        dglgcl.load(path)
