"""SUBLIME's steps against the dense formulas, in float64."""

import copy
import math

import pytest
import torch

from dglgcl import SUBLIME
from dglgcl._graph.edge_signal import edge_signal
from dglgcl._utils.randomness import Draws
from dglgcl.methods.base.estimator import Inputs
from dglgcl.objective import Batch, Schedule
from tests.support import close, communities, dense_graph, dense_loss, randn, random_mask

LEARNERS = ["attentive", "mlp", "gnn", "fgp"]
QUIET = {"dropout": 0, "edge_drop": 0, "learner_mask": 0, "anchor_mask": 0, "contrast_batch_size": None}
SMALL = {"readout": "last", "scaling": "raw"}
SMALL |= {"k": 4, "hidden_dim": 9, "out_dim": 7, "proj_dim": 5, "activation": "tanh", "tanh_scale": 1}


def start(graph, features, **settings):
    """An objective with every parameter moved off its initial value, so that each term matters."""
    model, inputs = SUBLIME(epochs=0, **SMALL | settings).fit(graph, features), Inputs.checked(graph, features)
    objective = model.new_objective(inputs, Schedule.of(model.settings_, len(features)))
    for seed, parameter in enumerate(objective.parameters()):
        parameter.data += 0.1 * randn(*parameter.shape, seed=seed)
    return objective


def step(objective, full_graph=True):
    draws = Draws(0, "test")
    order = draws.permutation(len(objective.features))
    with torch.no_grad():
        objective.before_epoch(0, order, draws)
    loss = objective.loss(Batch(order, full_graph), draws)
    loss.backward()
    return loss


def normalize(matrix):
    scales = (matrix.sum(1) + 1e-10).rsqrt()
    return matrix * scales * scales[:, None]


def papers_graph(learner, p, x, adjacency):
    if learner == "fgp":
        kept = torch.nn.functional.elu(p["structure.omega"]).view(len(x), -1) + 1
        return normalize((kept + kept.T) / 2)
    if learner == "attentive":
        e = (x * p["structure.learner.first"]).tanh() * p["structure.learner.second"]
    else:
        mix = normalize(adjacency + torch.eye(len(x))) if learner == "gnn" else torch.eye(len(x)).double()
        e = (mix @ affine(p, "structure.learner.first", x)).tanh()
        e = mix @ affine(p, "structure.learner.second", e)
    unit = torch.nn.functional.normalize(e, dim=1)
    scores = unit @ unit.T
    kept = (scores * torch.zeros_like(scores).scatter_(1, scores.topk(SMALL["k"] + 1).indices, 1)).relu()
    return normalize((kept + kept.T) / 2)


def affine(p, name, x):
    return x @ p[f"{name}.weight"] + p[f"{name}.bias"]


def simple(graph):
    return ((dense_graph(graph) + dense_graph(graph).T) > 0).double().fill_diagonal_(0)


@pytest.mark.parametrize(
    ("learner", "mode", "wide"),
    [(learner, "refinement", wide) for learner in LEARNERS for wide in (False, True)]
    + [(learner, "inference", False) for learner in ("attentive", "mlp", "fgp")],
)
def test_a_step_is_the_papers(learner, mode, wide):
    graph, x, _ = communities()
    if wide:  # These features are kept sparse.
        x = torch.cat([x, randn(60, 188) * random_mask(60, 188, 0.02, 0)], 1)
    objective = start(graph, x, learner=learner, mode=mode, neighbors="exact", keep_given=False, **QUIET)
    p = {name: value.detach().double().requires_grad_() for name, value in objective.named_parameters()}
    x, adjacency = x.double(), simple(graph)

    def project(operator):
        h = operator @ affine(p, "encoder.layer1", (operator @ affine(p, "encoder.layer0", x)).relu())
        return affine(p, "head.second", affine(p, "head.first", h).relu())

    learned = papers_graph(learner, p, x, adjacency)
    anchor = normalize(adjacency) if mode == "refinement" else torch.eye(60).double()
    expected = dense_loss(project(anchor), project(learned), 0.2)
    expected.backward()
    close(step(objective), expected)
    for name, parameter in objective.named_parameters():
        assert p[name].grad.abs().max() > 1e-5, name
        close(parameter.grad / p[name].grad.abs().max(), p[name].grad / p[name].grad.abs().max(), 1e-3)
    close(objective.structure.final_graph().to_dense(), learned)


def test_kept_edges_follow_the_documented_formula():
    graph, x, _ = communities()
    model = SUBLIME(epochs=0, reweighting=0.3, feature_weight=0.5, **SMALL).fit(graph, x)
    unit, given = torch.nn.functional.normalize(x.double().tanh(), dim=1), simple(graph)
    scores = (unit @ unit.T).relu().fill_diagonal_(0)
    top = scores.topk(SMALL["k"])
    chosen = torch.zeros_like(scores).scatter_(1, top.indices, top.values / top.values.mean())
    expected = torch.eye(60) + given * (0.7 + 0.3 * scores / scores[given > 0].mean()) + 0.5 * (chosen + chosen.T) / 2
    close(dense_graph(model.learned_graph_), normalize(expected))


@pytest.mark.parametrize("learner", ["attentive", "mlp"])
def test_the_unit_of_large_features_does_not_change_the_graph(learner):
    _, x, _ = communities()
    small, large = (SUBLIME(epochs=0, learner=learner).fit(None, x * unit).learned_graph_ for unit in (2, 5000))
    close(dense_graph(small), dense_graph(large))


def test_fgp_starts_at_one_on_the_knn_graph():
    _, x, _ = communities()
    model = SUBLIME(epochs=0, scaling="raw", learner="fgp", neighbors="exact", metric="euclidean", k=4).fit(None, x)
    start = torch.full((60, 60), math.exp(-6)).scatter_(1, torch.cdist(x, x).topk(5, largest=False).indices, 1)
    close(dense_graph(model.learned_graph_), normalize((start + start.T) / 2))


@pytest.mark.parametrize("learner", LEARNERS)
def test_one_batch_with_full_fanout_is_the_full_graph_step(learner):
    graph, x, _ = communities()
    settings = QUIET | {"learner": learner, "contrast_batch_size": 16, "learner_mask": 0.3, "anchor_mask": 0.2}
    whole, sampled = start(graph, x, **settings), start(graph, x, **settings, batch_size=60, fanouts=(-1, -1))
    order = Draws(0, "test").permutation(60)
    losses = []
    for objective, full_graph in [(whole, True), (sampled, False)]:
        with torch.no_grad():
            objective.before_epoch(0, order, Draws(0, "epoch"))
        losses.append(objective.loss(Batch(order, full_graph), Draws(0, "step")))
        losses[-1].backward()
    close(*losses)
    for ours, theirs in zip(sampled.parameters(), whole.parameters(), strict=True):
        close(ours.grad.to_dense(), theirs.grad, 1e-5)
    close(sampled.structure.cached_graph().to_dense(), whole.structure.cached_graph().to_dense())


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_few_seeds_with_full_fanout_see_the_whole_graphs_weights(learner):
    graph, x, _ = communities(size=300)
    structure = start(graph, x, learner=learner, batch_size=3, fanouts=(-1, -1), **QUIET).structure
    with torch.no_grad():
        structure.choose_pairs(0, torch.arange(300), Draws(0, "test"))
        structure.cache_weights(Draws(0, "test"))
        whole = structure.cached_graph().to_dense()
        around = structure.sample(torch.tensor([7, 2]), Draws(0, "test"))
        part = structure.view(around, x[around.nodes], Draws(0, "test"))
    assert len(around.nodes) < 300
    close(part.to_dense(), whole[around.nodes[: len(part)]][:, around.nodes])


def test_bootstrapping_is_the_moving_average_until_the_cap():
    graph, x, _ = communities()
    objective = start(graph, x, tau=0.9, anchor_size=100)
    expected = normalize(simple(graph))
    for seed in range(3):
        learned = SUBLIME(epochs=0, k=4).fit(None, randn(60, 5, seed=seed)).network_.graph.matrix
        objective.anchor.update(learned)
        expected = 0.9 * expected + 0.1 * learned.to_dense()
    close(objective.anchor.graph.to_dense(), expected)


def test_the_anchor_stays_bounded_and_symmetric_and_gains_edges():
    graph, x, _ = communities()
    anchor = start(graph, x, tau=0.9999, anchor_size=1).anchor
    for seed in range(12):
        anchor.update(SUBLIME(epochs=0, k=4).fit(None, randn(60, 5, seed=seed)).network_.graph.matrix)
    dense, given = anchor.graph.to_dense(), simple(graph) > 0
    assert anchor.memory.pattern.num_entries <= 4 * 60 + given.sum()
    assert torch.equal(dense, dense.T) and dense[given].all() and (dense[~given] > 0).sum() > 200


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_state_dict_holds_all_that_a_step_depends_on(learner):
    graph, x, _ = communities()
    first, second = (start(graph, x, learner=learner, batch_size=60, tau=0.5, anchor_every=1) for _ in range(2))
    step(first, full_graph=False)
    with torch.no_grad():
        first.after_epoch(1)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    batch = Batch(torch.arange(9), full_graph=False)
    assert first.loss(batch, Draws(0, "next")) == second.loss(batch, Draws(0, "next"))
    assert step(first, full_graph=False) == step(second, full_graph=False)


def test_neighbor_modes():
    graph, x, _ = communities(size=300)
    order, found = Draws(0, "test").permutation(300), {}
    for mode in ("exact", "candidates", "batch"):
        structure = start(graph, x, neighbors=mode, search_batch_size=50).structure
        found[mode] = structure.top_k(structure.vectors().detach(), 0, order, Draws(0, "test")).long()
    block_of = order.argsort() // 50
    assert torch.equal(found["candidates"], found["exact"])
    assert (block_of[found["batch"]] == block_of[:, None]).all()


def test_the_batch_repairs_stale_candidates():
    graph, x, _ = communities()
    structure, order, fresh = start(graph, x).structure, torch.arange(60), torch.nn.functional.normalize(randn(60, 3))
    structure.top_k(structure.vectors().detach(), 0, order, Draws(0, "test"))
    ids = structure.top_k(fresh, 1, order, Draws(0, "test"))
    assert structure.searched_at == 0 and torch.equal(ids.long(), (fresh @ fresh.T).topk(5).indices[:, 1:])


@pytest.mark.parametrize("batch_size", [None, 200])
def test_features_that_say_nothing_about_the_edges_leave_the_graph_as_it_is(batch_size):
    graph, x, _ = communities(size=600)
    noise, given = randn(600, 12, seed=7), Inputs.checked(graph, x).adjacency
    assert edge_signal(given, x) > 0.4 and abs(edge_signal(given, noise)) < 0.08
    model = SUBLIME(epochs=2, batch_size=batch_size, anchor_every=1, **SMALL).fit(graph, noise)
    close(dense_graph(model.learned_graph_), normalize(simple(graph) + torch.eye(600)))
    assert not model.history_.searches


def test_skipping_a_learner_that_has_no_effect_changes_nothing():
    graph, x, _ = communities()
    skipped, paid = (
        start(graph, x, reweighting=0, feature_weight=weight, temperature=0.2, **QUIET) for weight in (0, 1e-12)
    )
    close(step(skipped), step(paid))
