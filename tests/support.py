"""Small inputs and dense float64 references."""

import dgl
import numpy as np
import torch
from hypothesis import strategies as st

from dglgcl.data import Dataset
from dglgcl.methods.base.trainer import fitted_copy
from dglgcl.objective import Schedule
from dglgcl_kernels import Pattern, SparseMatrix

seeds = st.integers(0, 2**31)
widths = st.sampled_from([1, 3, 16, 63, 64, 65, 130])


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def random_mask(rows, columns, density, seed):
    return torch.rand(rows, columns, generator=torch.Generator().manual_seed(seed)) < density


def sparse(dense, mask=None):
    rows, columns = (dense != 0 if mask is None else mask).nonzero().T
    return SparseMatrix(Pattern.from_pairs(rows, columns, dense.shape)[0], dense[rows, columns])


def leaves(*tensors):
    """Each tensor as a float32 leaf, and each as a float64 leaf."""
    return [
        [t.detach().to(kind, copy=True).requires_grad_() for t in tensors] for kind in (torch.float32, torch.float64)
    ]


def close(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual.detach().double(), expected.detach().double(), rtol=tolerance, atol=tolerance)


def same_values_and_gradients(actual, inputs, expected, precise_inputs):
    close(actual, expected)
    weights = randn(actual.numel(), seed=99).view(actual.shape)
    gradients = torch.autograd.grad(actual, inputs, weights)
    for ours, theirs in zip(gradients, torch.autograd.grad(expected, precise_inputs, weights.double()), strict=True):
        close(ours, theirs)


def dense_loss(a, b, temperature, symmetric=True, positive_in_denominator=False):
    unit = torch.nn.functional.normalize
    logits = unit(a, dim=1) @ unit(b, dim=1).T / temperature
    others = logits if positive_in_denominator else logits.masked_fill(torch.eye(len(a), dtype=torch.bool), -torch.inf)
    logs = (others.logsumexp(1) + others.logsumexp(0)) / 2 if symmetric else others.logsumexp(1)
    return (logs - logits.diagonal()).mean()


def dense_attention(priors, by_row, by_column):
    logits = torch.nn.functional.leaky_relu(by_row[:, None] + by_column, 0.2) + priors.clamp(min=1e-300).log()
    return logits.softmax(1) * (priors > 0)


def dense_channel_loss(a, b, temperature, positive_in_denominator=False):
    both_ways = dense_loss(a.T, b.T, temperature, True, positive_in_denominator)
    return both_ways if positive_in_denominator else 2 * both_ways


def communities(size=60, width=12, classes=3, noise=0.7, seed=0):
    """A graph, features and labels that agree with each other."""
    labels = torch.arange(size) % classes
    features = randn(classes, width, seed=seed + 1)[labels] + noise * randn(size, width, seed=seed + 2)
    chance = torch.where(labels[:, None] == labels, 6 * classes / size, 0.5 / size) / 2
    edges = random_mask(size, size, chance, seed).nonzero().T
    return dgl.graph(tuple(edges), num_nodes=size), features, labels


def faint_classes(size=600, classes=5):
    """The columns that tell the classes vary less than the others, so a narrow projection misses most of them."""
    labels = torch.arange(size) % classes
    edges = random_mask(size, size, torch.where(labels[:, None] == labels, 0.02, 0.005), 0).nonzero().T
    telling = 0.35 * randn(classes, 60, seed=1)[labels] + randn(size, 60, seed=2)
    x = torch.cat([telling, randn(size, 60, seed=3).repeat(1, 2)], 1)
    return Dataset("faint", dgl.graph(tuple(edges), num_nodes=size), x, labels)


def save_toy(path):
    graph, x, labels = communities(size=150)
    np.savez(path, node_features=x, node_labels=labels, edges=np.stack(graph.edges(), 1))
    return graph, x, labels


def collection(count, molecules=False):
    """Rings, and rings with chords, of 5 to 11 nodes; and which each is."""
    graphs = []
    for number in range(count):
        size, nodes = 5 + number % 7, torch.arange(5 + number % 7)
        targets = torch.cat([nodes.roll(1), nodes.roll(2)[: 3 * (number % 2)]])
        graphs.append(graph := dgl.graph((nodes.repeat(2)[: len(targets)], targets)))
        graph.ndata["feat"] = randn(size, 3, seed=number)
        if molecules:
            graph.ndata["feat"] = (2 * graph.ndata["feat"]).abs().long()
            graph.edata["feat"] = (9 * randn(len(targets), 2, seed=number)).long() % 3
    return graphs, torch.arange(count) % 2


def dense_norm(v, scale, shift):
    return (v - v.mean(0)) / (v.var(0, correction=0) + 1e-5).sqrt() * scale + shift


def objective_of(model, graph, features):
    """The untrained model, and its objective with every parameter moved off its special starting value."""
    inputs = model.inputs(graph, features)
    untrained = fitted_copy(model, inputs, epochs=0)
    objective = untrained.new_objective(inputs, Schedule.of(model.resolve(inputs), len(inputs)))
    with torch.no_grad():
        for seed, parameter in enumerate(objective.parameters()):
            parameter += 0.1 * randn(*parameter.shape, seed=seed).to(parameter.device)
    return untrained, objective


def dense_graph(graph):
    sources, targets = graph.edges()
    weights = graph.edata["w"] if "w" in graph.edata else torch.ones(len(sources))
    size = graph.num_nodes()
    return torch.zeros(size, size).index_put_((targets.long(), sources.long()), weights, accumulate=True)


def distances(x, metric):
    x = torch.nn.functional.normalize(x.double(), dim=1) if metric == "cosine" else x.double()
    return (1 - x @ x.T if metric == "cosine" else torch.cdist(x, x)).fill_diagonal_(torch.inf)


def neighbors_of(graph, k):
    sources, targets = graph.edges()
    assert torch.equal(targets, torch.arange(graph.num_nodes()).repeat_interleave(k))
    assert (sources != targets).all() and (sources.view(-1, k).sort().values.diff() > 0).all()
    return sources.view(-1, k)
