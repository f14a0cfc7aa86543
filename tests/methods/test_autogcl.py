"""AutoGCL against a dense float64 version of its formulas, and as its users see it."""

import dgl
import pytest
import torch
import torch.nn.functional as F

from dglgcl import AutoGCL, InputError
from dglgcl._utils.randomness import Draws
from dglgcl.methods.autogcl.objective import nt_xent, similarity
from dglgcl.methods.autogcl.views import DROP, KEEP, choose, encode_view
from dglgcl.objective import Batch
from dglgcl_kernels import Pattern
from tests.support import close, collection, communities, dense_graph, dense_norm, objective_of, randn

SMALL = {"hidden_dim": 8, "generator_dim": 8, "proj_dim": 4, "num_layers": 2}


def dense_gin(layers, adjacency, x, edge_sums):
    states = [x]
    for layer in layers:
        p = {name: value.double() for name, value in layer.named_parameters()}
        h = adjacency @ states[-1] @ p["first.weight"] + p["first.bias"]
        h = h if edge_sums is None else h + edge_sums @ p["edge_weight"]
        h = (h.relu() @ p["second.weight"] + p["second.bias"]).relu()
        states.append(dense_norm(h, p["norm.scale"], p["norm.shift"]))
    return states[1:]


@pytest.mark.parametrize("kind", ["floats", "molecules", "one graph"])
def test_a_view_is_the_formula_with_a_gradient_for_every_action(kind):
    data = communities(size=30)[:2] if kind == "one graph" else (collection(6, molecules=kind == "molecules")[0], None)
    _, objective = objective_of(AutoGCL(**SMALL), *data)
    sample, encoder = objective.train().sample(None, Draws(0, "test")), objective.network.encoder
    inputs, size = sample.inputs, len(sample.inputs.features)
    logits, noise = randn(size, 3).requires_grad_(), randn(size, 3, seed=1)
    choices = choose(logits, noise, None)
    actual = encode_view(encoder, sample, choices)
    soft = (logits + noise).double().softmax(1)
    keep, drop, mask = (F.one_hot(soft.argmax(1), 3) - soft.detach() + soft).T
    x, eye, present = inputs.features.to_dense().double(), torch.eye(size), keep + mask
    shown = keep[:, None] * x + mask[:, None] * x.mean()
    if kind == "one graph":
        weights = inputs.graph.to_dense() * (eye + (1 - eye) * present)
        mixed = weights @ shown + (weights.diagonal() * drop)[:, None] * x
        first = dense_gin(encoder.layers[:1], eye.double(), mixed, None)[0]
        expected = dense_gin(encoder.layers[1:], weights, first, None)[0]
    else:
        weights, pattern, sums = (
            inputs.graph.to_dense() * (eye + (1 - eye) * present[:, None] * present),
            inputs.graph.pattern,
            None,
        )
        if kind == "molecules":
            messages = weights[pattern.rows, pattern.indices][:, None] * inputs.edge_features
            sums = torch.zeros(size, messages.shape[1]).double().index_add(0, pattern.rows, messages)
        pooling = F.one_hot(inputs.members.rows.long()).T * present
        expected = torch.cat([pooling @ h for h in dense_gin(encoder.layers, weights, shown, sums)], 1)
    close(actual, expected, 1e-3)
    leaves, direction = [logits, *encoder.parameters()], randn(*actual.shape, seed=2)
    ours, theirs = (torch.autograd.grad((out * direction).sum(), leaves) for out in (actual, expected))
    for one, other in zip(ours, theirs, strict=True):
        close(one, other, 2e-3)
    assert all(ours[0][choices[:, action] == 1].abs().min(1).values.max() > 1e-4 for action in range(3))


def test_no_graph_loses_every_node():
    members = Pattern(torch.tensor([0, 2, 2, 4], dtype=torch.int32), torch.arange(4, dtype=torch.int32), 4)
    logits = 9 * F.one_hot(torch.tensor([DROP, DROP, DROP, KEEP]), 3).float()
    assert choose(logits, 0 * logits, members).argmax(1).tolist() == [KEEP, DROP, DROP, KEEP]


def test_the_losses():
    a, b = randn(2, 5, 3)
    z = F.normalize(torch.cat([a, b]).double())
    scores = (z @ z.T / 0.5).exp()
    close(nt_xent(a, b, 0.5, 99), -(scores.diagonal(5).repeat(2) / (scores.sum(1) - scores.diagonal())).log().mean())
    close(5 * nt_xent(a, b, 0.5, 3), 3 * nt_xent(a[:3], b[:3], 0.5, 3) + 2 * nt_xent(a[3:], b[3:], 0.5, 3))
    assert similarity(torch.eye(3)[[0, 1, 2, 2]], torch.eye(3)[[0, 2, 2, 1]]) == 0.5


def test_one_batch_with_full_fanout_is_the_full_graph_on_the_original():
    _, objective = objective_of(AutoGCL(**SMALL, fanouts=(-1, -1)), *communities()[:2])
    order, encoder = Draws(0, "order").permutation(60), objective.train().network.encoder
    whole, sampled = (encode_view(encoder, objective.sample(ids, Draws(0, "test")), None) for ids in (None, order))
    close(whole[order], sampled)


def test_joint_training_reads_unlabelled_graphs_and_only_labels_train_the_generators():
    graphs, labels = collection(40)
    known, changed = labels.masked_fill(torch.arange(40) >= 12, -1), graphs[:12] + graphs[:11:-1]

    def losses(graphs, **settings):
        return AutoGCL(**SMALL, **settings, epochs=2, batch_size=10).fit(graphs, labels=known).history_.losses

    assert losses(graphs) != losses(changed) and losses(graphs, labels_alone=True) == pytest.approx(
        losses(changed, labels_alone=True), rel=1e-4
    )
    models = [AutoGCL(**SMALL, epochs=40, lr=0.01, seed=seed).fit(graphs, labels=known) for seed in range(3)]
    assert torch.stack([model.predict(graphs).argmax(1) == labels for model in models])[:, 12:].float().mean() > 0.85
    _, objective = objective_of(models[0], graphs, None)
    objective.labelled = torch.arange(3)
    objective.train()._contrast(Batch(torch.arange(40), False), Draws(0, "step"))["contrast"].backward()
    assert all(p.grad is None for p in objective.network.registered_generators.parameters())


@pytest.mark.parametrize("masking", [True, False])
def test_views_follow_the_probabilities(masking):
    graphs = collection(300)[0]
    model, whole = (
        AutoGCL(**SMALL, masking=masking, steps=2).fit(graphs),
        dense_graph(dgl.to_bidirected(dgl.batch(graphs[:9]))),
    )
    chances = model.action_probabilities(graphs)
    for view, expected in zip(model.views(graphs), chances, strict=True):
        close(F.one_hot(view.ndata["action"], 3).float().mean(0), expected.mean(0), 0.04)
    view = model.views(graphs[:9], seed=1)[1]
    present = view.ndata["action"] != DROP
    assert torch.equal(dense_graph(view), whole.fill_diagonal_(0) * present * present[:, None])
    assert [part.num_nodes() for part in dgl.unbatch(view)] == [part.num_nodes() for part in graphs[:9]]
    assert bool(chances[..., 2].any()) == masking


def test_bonds_count_and_unseen_atoms_are_tolerated():
    graphs = collection(8, molecules=True)[0]
    model = AutoGCL(**SMALL, steps=2).fit(graphs)
    before = model.embed(graphs)
    graphs[0].edata["feat"], graphs[1].ndata["feat"] = 2 - graphs[0].edata["feat"], graphs[1].ndata["feat"] + 500
    after = model.embed(graphs)
    close(model.embed(graphs[3]), before[3:4])
    assert ((after - before).abs().amax(1) > 1e-4).tolist() == [True] * 2 + [False] * 6 and after.isfinite().all()
    del graphs[0].edata["feat"]
    with pytest.raises(InputError, match="in all graphs or in none"):
        model.embed(graphs)
    with pytest.raises(InputError, match="fitted with 2 whole numbers for each edge"):
        model.embed(graphs[:1])


def test_mistakes_are_named():
    (graphs, labels), (graph, x, _) = collection(6), communities()
    for attempt, message in [
        (lambda: AutoGCL(epochs=0).fit(graphs).embed(None, x), "takes a list of graphs"),
        (lambda: AutoGCL(epochs=0).fit(graph, x).embed(graphs), "takes no collection"),
        (lambda: AutoGCL(epochs=0).fit(graphs).predict(graphs), "no classifier"),
        (lambda: AutoGCL().fit(graphs, labels=labels[:5]), r"\(5,\) for 6 graphs"),
        (lambda: AutoGCL().fit(graphs, labels=0 * labels), "two or more classes"),
        (lambda: AutoGCL().fit(graphs[:1]), "at least 2 graphs"),
        (lambda: AutoGCL().fit([]), "no graphs"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
