"""SAIL against a dense float64 version of its formulas, and its teacher."""

from unittest.mock import patch

import dgl
import pytest
import torch
import torch.nn.functional as F

from dglgcl import SAIL, InputError
from dglgcl._utils.randomness import Draws
from dglgcl.methods.sail import objective as module
from dglgcl.objective import Batch
from tests.support import close, communities, objective_of, randn

SMALL = {"readout": "last", "out_dim": 7, "temperature": 0.7, "set_size": 4, "negatives": 2, "alpha": 0.3}
WEIGHTS = {"edge_weight": 1.5, "intra_weight": 0.4, "inter_weight": 3}


def step(width, **settings):
    graph, x, _ = communities(size=29, width=width)
    graph, x = dgl.add_nodes(graph, 1), torch.cat([x, randn(1, width)])
    model = SAIL(**SMALL | WEIGHTS | settings, scaling="raw", warmup=0)
    model, objective = objective_of(model, graph, x)
    batch = Batch(Draws(0, "order").permutation(30), "batch_size" not in settings)
    with (
        patch.object(module, "edge_loss", wraps=module.edge_loss) as edge,
        patch.object(module, "intra_loss", wraps=module.intra_loss) as intra,
    ):
        loss = objective.loss(batch, Draws(0, "step"))
    gradients = torch.autograd.grad(loss, list(objective.student.parameters()), materialize_grads=True)
    return model, objective, (graph, x), (edge.call_args, intra.call_args), [loss, *gradients]


@pytest.mark.parametrize("width", [3, 6, 40], ids=["never forms F", "propagates once", "propagates F"])
@pytest.mark.parametrize("score", ["dot", "cosine"])
def test_a_step_is_the_formulas(width, score):
    model, objective, (graph, x), (edge, intra), actual = step(width, score=score)
    a, eye = model.inputs(graph, x).adjacency.to_dense().double(), torch.eye(30).double()
    scales = (a.sum(1) + 1).rsqrt()
    operator = torch.lerp(scales[:, None] * (a + eye) * scales, eye, model.settings_.self_weight)

    def encode(weight, slopes):
        f = x.double() @ weight.double()
        return F.prelu(operator @ operator @ f, slopes.double()), f

    own = [p.detach().double().requires_grad_() for p in objective.student.parameters()]
    (h, f), teacher = encode(*own), encode(*objective.teacher.parameters())[0]
    left, right = (F.normalize(h), F.normalize(f)) if score == "cosine" else (h, f)
    across, within = left @ right.T / 0.7, right @ right.T / 0.7
    (i, j), (negatives, found), sets = a.nonzero().T, edge.args[2:4], intra.args[2].indices.view(30, 4).long()
    assert not (a + eye)[i[:, None], negatives][found].any() and found.float().mean() > 0.99
    ranking = -F.logsigmoid(across[i, j][:, None] - across[i[:, None], negatives])[found].mean()
    taught = F.cross_entropy(within.gather(1, sets), across.gather(1, sets).softmax(1).detach())
    degrees = a.sum(1, keepdim=True)
    goals = [torch.where(degrees > 0, 0.7 * teacher + 0.3 * a @ z / degrees, teacher).detach() for z in (f, h)]
    expected = 1.5 * ranking + 0.4 * taught + 3 * (F.mse_loss(f, goals[0]) + F.mse_loss(h, goals[1]))
    for ours, theirs in zip(actual, [expected, *torch.autograd.grad(expected, own)], strict=True):
        close(ours, theirs)
    close(model.embed(graph, x), h)


@pytest.mark.parametrize("width", [3, 40])
def test_one_batch_with_full_fanout_is_the_full_graph_step(width):
    for sampled, whole in zip(step(width, batch_size=30, fanouts=(-1, -1, -1))[-1], step(width)[-1], strict=True):
        close(sampled, whole)


@pytest.mark.parametrize("term", WEIGHTS)
def test_each_term_can_be_turned_off(term):
    graph, x, _ = communities()
    everything, without, alone = (
        SAIL(**SMALL | weights, epochs=4).fit(graph, x).embed(graph, x)
        for weights in (WEIGHTS, WEIGHTS | {term: 0}, dict.fromkeys(WEIGHTS, 0) | {term: 1})
    )
    assert not torch.equal(everything, without) and not torch.equal(everything, alone) and alone.isfinite().all()
    with pytest.raises(InputError, match="no loss"):
        SAIL(**dict.fromkeys(WEIGHTS, 0))


def test_a_refresh_copies_and_then_fades_and_never_ends_the_run():
    _, objective = objective_of(
        SAIL(readout="last", epochs=20, warmup=0.2, refreshes=3, fading=0.8), *communities()[:2]
    )
    optimizers, student, refreshed = objective.optimizers(), objective.student, []
    for number in range(20):
        before, slopes = student.weight.detach().clone(), student.slopes.detach().clone()
        optimizers[0].state[student.weight] = {"step": 1}
        with torch.no_grad():
            objective.before_step(number, optimizers)
        if not torch.equal(student.weight, before):
            refreshed.append(number)
            assert torch.equal(objective.teacher.weight, before) and torch.equal(student.slopes, slopes)
            assert ((student.weight - 0.8 * before) / 0.2).var().item() == pytest.approx(2 / (12 + 512), rel=0.05)
            assert not optimizers[0].state
    assert refreshed == [4, 9, 14]
