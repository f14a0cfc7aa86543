"""At the default settings, each baseline has our loss and our gradients, in every library."""

from dataclasses import replace

import dgl
import pytest
import torch

from benchmarks.baselines.csr import Csr, Layout
from benchmarks.baselines.sampling import _by_torch, sample
from benchmarks.cases import BACKENDS, CASES, ON_COLLECTIONS
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, StructuralPretraining
from dglgcl._inputs.inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl.methods.base.trainer import start
from dglgcl.objective import Batch
from dglgcl_kernels import keep_mask
from tests.support import close, collection, communities, randn

KINDS = pytest.mark.parametrize(("batch_size", "sparse"), [(None, False), (None, True), (20, False), (20, True)])


def ours_and_peers(model, sparse=False, graphs=None):
    graph, x, _ = communities()
    graph = dgl.add_edges(graph, torch.arange(59), torch.arange(1, 60))
    x = torch.nn.functional.pad(x.relu(), (0, 500)).to_sparse() if sparse else x
    inputs = model.inputs(graphs, None) if graphs else model.inputs(graph, x)
    assert isinstance(inputs.features, torch.Tensor) != sparse
    schedule = start(model, inputs)
    ours = model.new_objective(inputs, schedule).train()
    with torch.no_grad():
        for seed, parameter in enumerate(ours.parameters()):
            parameter += 0.05 * randn(*parameter.shape, seed=seed)
    peer = (ON_COLLECTIONS if graphs else CASES)[model.name].peer
    return ours, [peer(ours, schedule, backend) for backend in BACKENDS.values()]


def batch_of(batch_size, step=0):
    return Batch(Draws(0, "order").permutation(60)[:batch_size], not batch_size, step, step)


def check_same(ours, peers, batch):
    """The weights are paired by their values."""
    expected = ours.loss(batch, Draws(0, "step", batch.number))
    weights = [weight for weight in ours.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(expected, weights, materialize_grads=True)
    for peer in peers:
        close(loss := peer.loss(batch), expected, 1e-3)
        twins = [next(p for p in peer.parameters() if p.requires_grad and p.equal(weight)) for weight in weights]
        for theirs, own in zip(torch.autograd.grad(loss, twins, materialize_grads=True), gradients, strict=True):
            assert (theirs - own).norm() <= 0.01 * own.norm() + 1e-5


@KINDS
def test_sublime(batch_size, sparse):
    """Later steps have candidates from a block, and an anchor that has moved."""
    quiet = {"edge_drop": 0, "learner_mask": 0, "anchor_mask": 0, "fanouts": (-1, -1), "anchor_every": 1}
    ours, peers = ours_and_peers(SUBLIME(**quiet, batch_size=batch_size, search_batch_size=25, k=3), sparse)
    for code in (ours.structure, *peers):
        code.candidates = (torch.arange(60)[:, None] + torch.arange(1, 7)).remainder(60).int()
    for step in range(2):
        with torch.no_grad():
            ours.before_epoch(step, order := Draws(step, "order").permutation(60), Draws(0, "epoch"))
            for peer in peers:
                peer.before_epoch(order)
        check_same(ours, peers, batch_of(batch_size, step))
        for code in (ours, *peers):
            torch.no_grad()(code.after_step)(step + 1)


@KINDS
def test_ftgcl(batch_size, sparse):
    model = FTGCL(k=3, min_k=1, fanouts=(-1, -1), batch_size=batch_size, landmarks=10, num_walks=2)
    check_same(*ours_and_peers(model, sparse), batch_of(batch_size))


@KINDS
def test_sail(batch_size, sparse):
    """Every random node is node 0, in both."""
    ours, peers = ours_and_peers(SAIL(fanouts=(-1, -1, -1), batch_size=batch_size, dropout=0, warmup=0), sparse)
    ours._non_neighbors = lambda *a: (torch.zeros(a[2], dtype=torch.int32), torch.ones(a[2]))
    for peer in peers:
        peer.draw = lambda _, *shape: torch.zeros(shape, dtype=torch.int32)
    check_same(ours, peers, batch_of(batch_size))


def check_same_views(ours, peers, batch, noise, monkeypatch):
    def choose(logits):
        soft = (logits + noise[:, None]).softmax(0)
        return torch.eye(3)[:, soft.argmax(0)] + (soft - soft.detach())

    monkeypatch.setattr(Draws, "gumbel", lambda *_: noise)
    for peer in peers:
        peer.choose = choose
    for pair in ({0, 1}, {0, 2}):
        steps = (replace(batch, number=number) for number in range(99))
        check_same(ours, peers, next(step for step in steps if set(peers[0].views(step)) == pair))


@KINDS
def test_autogcl(batch_size, sparse, monkeypatch):
    codes = ours_and_peers(AutoGCL(fanouts=(-1, -1), batch_size=batch_size), sparse)
    check_same_views(*codes, batch_of(batch_size), torch.zeros(3), monkeypatch)


def test_autogcl_on_a_collection(monkeypatch):
    """With this noise no graph loses every node, which only ours prevents."""
    codes = ours_and_peers(AutoGCL(hidden_dim=8, generator_dim=8, proj_dim=4), graphs=collection(9)[0])
    check_same_views(*codes, Batch(torch.tensor([7, 2, 3, 8, 0]), False), torch.tensor([0, -1.5, 0]), monkeypatch)


def test_structural():
    ours, peers = ours_and_peers(StructuralPretraining())
    for peer in peers:
        peer.keep = keep_mask
    check_same(ours, peers, batch_of(None))


def test_a_sample_has_the_graphs_edges_and_estimates_its_degrees():
    torch.manual_seed(0)
    graph = Csr.of(Inputs.checked(communities(size=600)[0], None).graph)
    around = sample(graph, torch.randperm(600)[:200], (3, 2), drop=0.5)
    layout, whole = around.graph.layout, graph.layout
    assert layout.at_rows(around.nodes).equal(whole.rows[around.entries])
    assert layout.at_columns(around.nodes).equal(whole.columns[around.entries])
    assert 0.8 < around.graph.values.sum() / graph.row_sums()[around.nodes[: layout.shape[0]]].sum() < 1.2


def test_the_gpus_sampler_draws_distinct_entries_of_each_row_with_equal_chances():
    whole, nodes = Layout(torch.tensor([0, 7, 7, 9]), torch.zeros(9), 3), torch.tensor([2, 0, 1]).repeat(2000)
    lengths = whole.starts.diff()[nodes]
    torch.manual_seed(0)
    drawn = _by_torch(whole, nodes, lengths, lengths.clamp(max=3)).view(2000, 5)
    assert (drawn.sort().values.diff() > 0).all()
    close(drawn.flatten().bincount() / 2000, torch.tensor([3 / 7] * 7 + [1, 1]), 0.04)
