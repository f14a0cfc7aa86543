"""Structural pre-training against dense float64 versions of its parts, and as its users see it."""

from unittest.mock import patch

import dgl
import networkx as nx
import pytest
import torch

from dglgcl import InputError, StructuralPretraining
from dglgcl._utils.randomness import Draws
from dglgcl.methods.pretraining import objective as module
from dglgcl.methods.pretraining.corpus import training_corpus
from dglgcl.methods.pretraining.decoders import ClusterDecoder, LinkDecoder
from dglgcl.methods.pretraining.ranking import held_out_graphs, ranking_correlations
from dglgcl.objective import Batch
from tests.support import close, communities, dense_norm, objective_of, randn, sparse

SMALL = {"out_dim": 6, "num_layers": 2, "num_graphs": 4, "min_nodes": 30, "max_nodes": 50}
WEIGHTS = ("link_weight", "rank_weight", "cluster_weight")


def dense_ntn(decoder, a, b):
    p = {name: value.double() for name, value in decoder.named_parameters()}
    slices = torch.einsum("ix,ysx,jy->ijs", a, p["bilinear"].view(len(p["bilinear"]), 4, -1), b)
    return (slices + (a @ p["of_a.weight"] + p["of_a.bias"])[:, None] + b @ p["of_b"]).tanh() @ p["out"]


def same(actual, expected, leaves):
    close(actual, expected)
    for ours, theirs in zip(*(torch.autograd.grad(out.sin().sum(), leaves) for out in (actual, expected)), strict=True):
        close(ours, theirs, 1e-3)


def test_the_encoder_is_the_formula():
    graph = communities(size=30)[0]
    model, objective = objective_of(StructuralPretraining(**SMALL), graph, None)
    encoder, prepared = objective.train().network.encoder, model.prepare(model.inputs(graph))
    p, states = {name: value.double() for name, value in encoder.named_parameters()}, []
    h = (prepared.features.double() @ p["input.weight"] + p["input.bias"]).tanh()
    for block in ("block0", "block1"):
        h = (h @ p[f"{block}.first.weight"] + p[f"{block}.first.bias"]).relu() @ p[f"{block}.second.weight"]
        h = dense_norm(h + p[f"{block}.second.bias"], p[f"{block}.norm.scale"], p[f"{block}.norm.shift"])
        states.append(h := (prepared.graph.to_dense().double() @ h).relu())
    expected = torch.einsum("tl,lnd,td->tnd", p["mixtures"].softmax(1), torch.stack(states), p["scales"])
    same(
        torch.stack(encoder.for_tasks(encoder(prepared.graph, prepared.features))), expected, list(encoder.parameters())
    )
    objective.eval()
    close(model.embed(graph), expected.mean(0))


def test_the_decoders_are_the_formulas():
    f, link, cluster = randn(9, 5).requires_grad_(), LinkDecoder(5), ClusterDecoder(5)
    scores, pairs = dense_ntn(link, f.double(), f.double()), torch.tensor([[0, 3, 8], [1, 2, 3]])
    same(link.logits(f, pairs), ((scores + scores.T) / 2)[tuple(pairs)], [f, *link.parameters()])
    support = torch.tensor([[1, 1, 1, 0, 0, 0, 0, 0, 0], [0] * 9, [0, 0, 0, 0, 1, 1, 0, 0, 0]]).float()
    weights = support * (cluster.keys(f).tanh() @ cluster.query).exp().double()
    summaries = (weights[::2] / weights[::2].sum(1, keepdim=True)) @ f.double()
    logits = cluster.logits(f, sparse(support).pattern, torch.tensor([3, 7]), torch.arange(3).expand(2, 3))
    same(logits[:, ::2], dense_ntn(cluster, f.double()[[3, 7]], summaries), [f, *cluster.parameters()])
    assert logits[:, 1].isneginf().all()


def test_deleted_edges_reach_no_input_and_no_node_sums_up_its_own_answer():
    graph = communities()[0]
    model, objective = objective_of(StructuralPretraining(**SMALL), graph, None)
    network, intact = objective.network, model.inputs(graph).graph.to_dense()
    with (
        patch.object(module, "structural_features", wraps=module.structural_features) as features,
        patch.object(network.encoder, "forward", wraps=network.encoder.forward) as encoder,
        patch.object(network.link, "logits", wraps=network.link.logits) as link,
        patch.object(network.cluster, "logits", wraps=network.cluster.logits) as cluster,
    ):
        objective.train().loss(Batch(torch.arange(60), True), Draws(0, "step"))
    seen, pairs = encoder.call_args.args[0].to_dense().fill_diagonal_(0) > 0, tuple(link.call_args.args[1])
    assert torch.equal(seen, seen.T) and 0.65 < seen.sum() / intact.sum() < 0.95
    assert features.call_args.args[0].num_entries == seen.sum() and not seen[pairs].any()
    positives = int(intact[pairs].sum())
    assert positives == intact.sum() - seen.sum() and intact[pairs][:positives].all()
    assert not torch.isin(cluster.call_args.args[2], cluster.call_args.args[1].indices).any()


def test_pre_training_learns_to_rank_held_out_graphs():
    model = StructuralPretraining(**SMALL | {"out_dim": 16, "num_graphs": 16}, steps=100, lr=0.01).fit()
    found = ranking_correlations({"trained": model.rank_nodes}, held_out_graphs(model.settings)[:8])
    gains = {name: rho - found["degree"][name] for name, rho in found["trained"].items()}
    assert gains.pop("betweenness") > -0.01 and min(gains.values()) > 0.01  # The degree nearly gives betweenness.
    assert [sum(shares) for shares in model.layer_mixtures_.values()] == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("off", WEIGHTS)
def test_each_task_can_be_turned_off(off):
    trained, untrained = (StructuralPretraining(**SMALL, **{off: 0}, epochs=epochs).fit().network_ for epochs in (2, 0))
    for name in ("link", "rank", "cluster"):
        first, second = (next(getattr(network, name).parameters()) for network in (trained, untrained))
        assert torch.equal(first, second) == off.startswith(name)
    with pytest.raises(InputError, match="no loss"):
        StructuralPretraining(**dict.fromkeys(WEIGHTS, 0))


def test_a_large_graph_is_cut_into_connected_pieces():
    model = StructuralPretraining(batch_size=40)
    corpus = training_corpus(model.inputs(dgl.from_networkx(nx.barabasi_albert_graph(400, 3, 0))), model.settings, True)
    assert corpus.members.indptr.diff().tolist() == [40] * 10
    for number in range(10):
        assert nx.is_connected(nx.from_numpy_array(corpus.take_graphs(torch.tensor([number])).graph.to_dense().numpy()))


def test_features_are_ignored_and_a_graphs_row_is_its_nodes_mean():
    (graph, x, _), other, model = communities(), communities(size=20)[0], StructuralPretraining(**SMALL, steps=2).fit()
    assert torch.equal(model.embed(graph, x), model.embed(graph))
    close(model.embed([other, graph]), torch.stack([model.embed(other).mean(0), model.embed(graph).mean(0)]))
