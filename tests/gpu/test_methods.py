"""Whole steps, fits and scores on the device, against the CPU."""

from unittest.mock import patch

import dgl
import pytest
import torch

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, Propagation, StructuralPretraining
from dglgcl._training import loop
from dglgcl._training.loop import take_step
from dglgcl._utils import devices
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.evaluation import Classifier, learned_graph
from dglgcl.finetuning import objective as tuning
from dglgcl.objective import Batch, Schedule
from tests.support import close, collection, communities, dense_graph, objective_of, randn, random_mask

# This temperature keeps the loss in float32, so that differences are mistakes and not rounding.
SMALL = {"k": 3, "hidden_dim": 9, "out_dim": 7, "proj_dim": 5, "activation": "tanh", "temperature": 0.08}
SMALL |= {"far_hops": 3}
SAMPLED = {"batch_size": 4, "fanouts": (3, 2)}
SIZE = 16


def data(wide=False):
    graph, x, _ = communities(size=SIZE)
    return graph, torch.cat([x, randn(SIZE, 188) * random_mask(SIZE, 188, 0.02, 0)], 1) if wide else x


def ready(device, graph, x, **settings):
    """An objective at the start of an epoch, with its first batch."""
    model = SUBLIME(device=device, epochs=0, **SMALL | settings).fit(graph, x)
    objective = model.new_objective(model.inputs(graph, x), Schedule.of(model.settings_, SIZE))
    order = Draws(0, "test").permutation(SIZE).to(device)
    with torch.no_grad():
        for seed, parameter in enumerate(objective.parameters()):
            parameter += 0.1 * randn(*parameter.shape, seed=seed).to(device)
        objective.before_epoch(0, order, Draws(0, "epoch"))
    return objective, Batch(order[: model.settings_.batch_size], model.settings_.batch_size is None)


@pytest.mark.parametrize(
    ("settings", "wide"),
    [
        ({"dropout": 0.3}, False),
        ({"learner": "fgp"}, False),
        ({"learner": "mlp", "neighbors": "batch", "search_batch_size": 8, "mode": "inference"}, False),
        (SAMPLED, False),
        (SAMPLED, True),
        (SAMPLED | {"learner": "gnn", "batch_size": 2, "fanouts": (2, 1)}, False),
        (SAMPLED | {"learner": "fgp"}, False),
    ],
    ids=str,
)
def test_a_step_is_the_cpus(device, settings, wide):
    if device.type != "cuda" and settings == SAMPLED | {"learner": "fgp"}:
        pytest.skip("the simulated device has no sparse gradients")
    results = []
    for site in (device, "cpu"):
        objective, batch = ready(site, *data(wide), **settings)
        loss = objective.loss(batch, Draws(0, "step"))
        loss.backward()
        cache = objective.structure.table.tensors
        results.append([loss, *cache.values(), *(parameter.grad.to_dense() for parameter in objective.parameters())])
    for ours, theirs in zip(*results, strict=True):
        assert ours.device == device
        close(ours.cpu(), theirs, 1e-3)


@pytest.mark.parametrize("settings", [{}, SAMPLED, SAMPLED | {"learner": "mlp", "temperature": 0.2}], ids=str)
def test_a_step_never_waits_for_the_device(device, without_waiting, settings):
    objective, batch = ready(device, *data(), **settings)
    optimizers = objective.optimizers()
    with without_waiting():
        loss = take_step(objective, optimizers, batch, 0)
    with pytest.raises((AssertionError, RuntimeError)), without_waiting():
        loss.item()


_FTGCL, _SAIL = (
    {"encoder": "gat", "proj_dim": 5, "k": 2, "views": ["feature"]},
    {"set_size": 2, "warmup": 0, "refreshes": 1, "fading": 1},
)


@pytest.mark.parametrize(
    ("method", "settings", "wide"),
    [
        (FTGCL, _FTGCL | {"activation": "prelu", "num_layers": 1}, True),
        (FTGCL, _FTGCL | SAMPLED, False),
        (FTGCL, _FTGCL | SAMPLED | {"encoder": "sage", "views": ["topology"]}, False),
        (SAIL, _SAIL | {"dropout": 0.3}, False),
        (SAIL, _SAIL | {"batch_size": 4, "fanouts": (2, 2, 2)}, False),
        (SAIL, _SAIL | {"batch_size": 4, "hops": 1, "dropout": 0, "fanouts": (2, 2)}, True),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_other_methods_steps_and_embeddings_are_the_cpus(device, without_waiting, method, settings, wide):
    results = []
    for site in (device, "cpu"):
        model, objective = objective_of(method(device=site, out_dim=7, far_hops=2, **settings), *data(wide))
        size = settings.get("batch_size")
        batch = Batch(Draws(0, "test").permutation(SIZE)[:size].to(site), size is None)
        loss = objective.loss(batch, Draws(0, "step"))
        gradients = torch.autograd.grad(loss, [p for p in objective.parameters() if p.requires_grad])
        results.append([loss, *gradients, model.embed(*data(wide))])
        if site == device and not wide:
            with without_waiting():
                take_step(objective, objective.optimizers(), batch, 0)
    for ours, theirs in zip(*results, strict=True):
        close(ours.cpu(), theirs, 1e-3)


@pytest.mark.parametrize("kind", ["molecules", "one graph"])
@pytest.mark.parametrize("method", [AutoGCL, StructuralPretraining])
def test_pre_training_and_fine_tuning_are_the_cpus(device, method, kind):
    graphs, labels = collection(6, molecules=True)
    split = [torch.arange(2) + 2 * part for part in range(3)]
    dataset = (
        Dataset("toys", graphs, None, labels, split)
        if kind == "molecules"
        else Dataset("toy", *data(), torch.arange(SIZE) % 2, split)
    )
    sizes = {"num_layers": 1, "out_dim": 4, "hidden_dim": 4} | (
        {"generator_dim": 4, "proj_dim": 4} if method is AutoGCL else {}
    )
    results = []
    for site in (device, "cpu"):
        model = method(device=site, epochs=1, lr=1e-6, **sizes).fit(dataset.graph, dataset.features)
        tuned = dglgcl.finetune(model, dataset, epochs=1, freeze=0)
        results.append(
            [torch.tensor(model.history_.losses + tuned.history_.losses), model.embed(dataset.graph, dataset.features)]
        )
    for ours, theirs in zip(*results, strict=True):
        close(ours, theirs, 5e-3)


@pytest.mark.parametrize("kind", ["molecules", "sampled"])
@pytest.mark.parametrize("method", [AutoGCL, StructuralPretraining])
def test_pre_training_and_fine_tuning_never_wait(device, without_waiting, method, kind):
    graphs, labels = collection(6, molecules=True)
    split = [torch.arange(2) + 2 * part for part in range(3)]
    on_one_graph = Dataset("toy", *data(), torch.arange(SIZE) % 2, split)
    dataset = Dataset("toys", graphs, None, labels, split) if kind == "molecules" else on_one_graph
    sizes = {"num_layers": 1, "out_dim": 4, "hidden_dim": 4, "batch_size": {"molecules": 3, "sampled": 8}.get(kind)}
    sizes |= {"generator_dim": 4, "proj_dim": 4, "far_hops": 2} if method is AutoGCL else {}
    steps = []

    def watched(objective, optimizers, batch, *others):
        objective.loss(batch, Draws(0, "first use"))
        with without_waiting():
            steps.append(take_step(objective, optimizers, batch, *others))
        return steps[-1]

    most = 1 if kind == "sampled" and method is AutoGCL else tuning.MAX_NODE_VALUES
    with patch.object(loop, "take_step", watched), patch.object(tuning, "MAX_NODE_VALUES", most):
        model = method(device=device, epochs=1, **sizes).fit(dataset.graph, dataset.features)
        dglgcl.finetune(model, dataset, epochs=1)
    assert len(steps) == len(model.history_.losses) + 1


@pytest.mark.parametrize("features", ["none", "wide"])
def test_propagation_is_the_cpus_also_on_a_grown_graph(device, features):
    graph, x = data(wide=True)
    x, settings = (x, {"region_dim": 3}) if features == "wide" else (None, {"proximity_dim": 3})
    part, rows = dgl.node_subgraph(graph, torch.arange(SIZE - 2)), []
    for site in (device, "cpu"):
        model = Propagation(device=site, far_hops=3, out_dim=5, **settings).fit(part, x if x is None else x[:-2])
        rows.append(model.embed(graph, x))
    close(*rows, 1e-2)


def test_fgp_samples_no_padding_for_its_optimiser_to_update(device):
    objective, batch = ready(device, *data(), **SAMPLED, learner="fgp")
    assert (objective.structure.sample(batch.seeds, Draws(0, "step")).scales > 0).all()


def test_a_fit_is_the_cpus_and_opens_on_either_device(device, tmp_path):
    (graph, x), settings = data(), SMALL | {"epochs": 2, "anchor_every": 1, "tau": 0.5, "anchor_size": 0.1}
    graph.edata["w"] = randn(graph.num_edges()).exp()
    ours = SUBLIME(device=device, **settings).fit(graph, x.to(device), select=lambda model: 0)
    theirs = SUBLIME(device="cpu", **settings).fit(graph, x, select=lambda model: 0)
    close(torch.tensor(ours.history_.losses), torch.tensor(theirs.history_.losses), 1e-3)
    close(dense_graph(ours.learned_graph_), dense_graph(theirs.learned_graph_), 1e-3)
    assert ours.history_.device == str(device) and ours.history_.searches
    ours.save(tmp_path / "model")
    expected = dglgcl.load(tmp_path / "model", device="cpu").embed(graph, x)
    again = dglgcl.load(tmp_path / "model", device=device)
    close(again.embed(graph, x, out=tmp_path / "rows.npy"), expected)
    some = again.embed(graph, x.to(device), nodes=[5, 2, 5])
    assert some.device == device
    close(some.cpu(), expected[[5, 2, 5]])


def test_scores_are_the_cpus(device):
    graph, x, labels = communities(size=30, width=4)
    dataset, scores = Dataset("toy", graph, x, labels, random_split(labels, 0)), []
    with patch.object(learned_graph, "Classifier", lambda: Classifier(epochs=1, hidden_dim=4)) as short:
        short.checked = lambda settings: short()
        for site in (device, "cpu"):
            scores.append(dglgcl.evaluate(SUBLIME(device=site, epochs=0, **SMALL).fit(graph, x), dataset))
    assert scores[0]["gcn"] == scores[1]["gcn"] and scores[0]["probe"] == scores[1]["probe"]


@pytest.mark.gpu
def test_training_in_bfloat16_learns_as_on_the_cpu(cuda):
    graph, x, _ = communities(size=3000)
    ours, theirs = (SUBLIME(device=site, batch_size=500, steps=60).fit(graph, x).history_ for site in (cuda, "cpu"))
    assert sum(ours.losses[-10:]) == pytest.approx(sum(theirs.losses[-10:]), rel=0.02)
    assert ours.losses[-1] < ours.losses[0]


@pytest.mark.gpu
@pytest.mark.parametrize("wide", [False, True])
def test_streamed_data_gives_the_same_fit(cuda, wide):
    model = SUBLIME(device=cuda, epochs=2, **SMALL | SAMPLED)
    resident = model.fit(*data(wide)).history_.losses
    with patch.object(devices, "_RESIDENT_SHARE", 0), patch.object(devices, "_mapped", wraps=devices._mapped) as mapped:
        close(torch.tensor(model.fit(*data(wide)).history_.losses), torch.tensor(resident), 1e-3)
    assert mapped.called


@pytest.mark.gpu
def test_a_graph_from_a_cuda_build_of_dgl(cuda):
    graph, x = data()
    try:
        moved = graph.to(cuda)
    except dgl.DGLError:
        pytest.skip("this build of DGL is CPU-only")
    model = SUBLIME(device=cuda, epochs=1, **SMALL).fit(moved, x.to(cuda))
    close(model.embed(moved, x), model.embed(graph, x))


@pytest.mark.gpu
def test_a_real_lack_of_memory_is_explained(cuda):
    with pytest.raises(InputError, match="lower this"), devices.explaining_out_of_memory(lambda: "lower this"):
        torch.empty(2**42, device=cuda)
