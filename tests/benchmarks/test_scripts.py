import itertools
import json
import sys
from types import SimpleNamespace

import dgl
import pytest
import torch

import dglgcl
from benchmarks import accuracy, centralities, gpu, ideas, neighbors, quality, rivals, scaling, throughput, transfer
from benchmarks.cases import CASES, ON_COLLECTIONS
from benchmarks.floor import Machine, floor_of
from benchmarks.plain_sublime import PlainSublime
from benchmarks.pyg_sublime import PygSublime
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, StructuralPretraining
from dglgcl._inputs.inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.evaluation import Task, clustering_scores, probe_score
from dglgcl.methods.base.trainer import start
from dglgcl.objective import Batch, Schedule
from dglgcl_kernels import SparseMatrix, spmm
from tests.support import close, collection, communities, faint_classes, objective_of, save_toy


def first_loss(peer):
    before, steps = peer.epoch_parts()
    before()
    return steps[0]()


@pytest.mark.parametrize("batches", [{"learner": "mlp"}, {"learner": "mlp", "batch_size": 60, "fanouts": (-1, -1)}, {}])
def test_the_plain_baseline_is_the_same_algorithm(batches):
    graph, x, _ = communities()
    quiet = {"dropout": 0, "edge_drop": 0, "learner_mask": 0, "anchor_mask": 0}
    settings = CASES["sublime"].sizes | CASES["sublime"].algorithm | quiet | batches
    untrained, trained = (SUBLIME(device="cpu", **settings, epochs=epochs).fit(graph, x) for epochs in (0, 1))
    torch.manual_seed(0)
    objective = untrained.new_objective(untrained.inputs(graph, x), Schedule.of(untrained.settings_, 60))
    plain, network = PlainSublime(objective), untrained.network_
    for theirs, ours in zip(plain.layers, network.encoder.layers, strict=True):
        theirs.weight.data = ours.weight.data
    for theirs, ours in zip(plain.head[::2], network.head.children(), strict=True):
        theirs.weight.data, theirs.bias.data = ours.weight.data.T.contiguous(), ours.bias.data
    close(first_loss(plain), torch.tensor(trained.history_.losses[0]), 1e-3)


def test_the_pyg_peer_is_the_same_step():
    (graph, x, _), seeds = communities(), torch.arange(20)
    model = SUBLIME(device="cpu", readout="last", epochs=0, batch_size=20, learner_mask=0, anchor_mask=0).fit(graph, x)
    objective = model.new_objective(model.inputs(graph, x), Schedule.of(model.settings_, 60))
    with torch.no_grad():
        objective.before_epoch(0, torch.arange(60), Draws(0, "epoch"))
    peer = PygSublime(objective)
    theirs = peer.step(*peer.samples(seeds, Draws(0, "step")))
    ours = objective.loss(Batch(seeds, full_graph=False), Draws(0, "step"))
    ours.backward()
    close(ours, theirs)
    close(objective.structure.learner.first.grad, peer.p["learner_first"].grad)


FULL_AND_SAMPLED = [("plain DGL", None), ("plain DGL", 60), ("PyTorch Geometric", None)]


@pytest.mark.parametrize(("code", "batch_size"), FULL_AND_SAMPLED)
def test_the_ftgcl_baselines_are_the_same_algorithm(code, batch_size):
    case, sizes = CASES["ftgcl"], {"out_dim": 8, "proj_dim": 5, "k": 3, "fanouts": (-1, -1)}
    _, ours = objective_of(FTGCL(**case.algorithm | sizes, batch_size=batch_size), *communities()[:2])
    peer, network = case.peers[code](ours), ours.network
    for theirs, own in zip(peer.layers, network.encoder.layers, strict=True):
        linear, target, source = (
            (theirs.fc, theirs.attn_r, theirs.attn_l)
            if code == "plain DGL"
            else (theirs.lin, theirs.att_dst, theirs.att_src)
        )
        linear.weight.data, theirs.bias.data = own.weight.data.T, own.bias.data
        target.data, source.data = own.attention.data.T.reshape(2, 1, 1, -1)
    for theirs, own in zip(peer.head[::2], (network.head_in, network.head_out), strict=True):
        theirs.weight.data, theirs.bias.data = own.weight.data.T.clone(), own.bias.data.clone()
    expected = ours.loss(Batch(torch.arange(60), not batch_size), Draws(0, "step"))
    close(first_loss(peer), expected, 1e-3)


@pytest.mark.parametrize(("code", "batch_size"), FULL_AND_SAMPLED)
def test_the_sail_baselines_are_the_same_algorithm(code, batch_size, monkeypatch):
    """Every random node is node 0, in both."""
    case, sizes = CASES["sail"], {"out_dim": 8, "fanouts": (-1, -1, -1), "batch_size": batch_size}
    (graph, x, _), model = communities(), SAIL(**case.algorithm | sizes, epochs=0)
    graph, seeds = dgl.add_edges(graph, torch.arange(59), torch.arange(1, 60)), torch.arange(60)
    ours = model.fit(graph, x).new_objective(model.inputs(graph, x), Schedule(60, 1, batch_size))
    monkeypatch.setattr(ours, "_non_neighbors", lambda *a: (torch.zeros(a[2], dtype=torch.int32), torch.ones(a[2])))
    peer = case.peers[code](ours)
    monkeypatch.setattr(peer, "draw", lambda _, count: torch.zeros(count, dtype=torch.int64))
    losses = (
        ours.loss(Batch(seeds, not batch_size), Draws(0, "step")),
        (peer.sampled_loss if batch_size else peer.full_graph_loss)(seeds),
    )
    close(*losses)
    close(*(100 * g for g in torch.autograd.grad(sum(losses), [ours.student.weight, peer.weight])))


def copy_gins(peer, network):
    pairs = list(zip(peer.head[::2], network.head.children(), strict=True))
    for stack, gin in zip([peer.encoder, *peer.generators], [network.encoder, *network.generators], strict=True):
        for theirs, own in zip(stack, gin.layers, strict=True):
            pairs += [(theirs[0], own.first), (theirs[2], own.second)]
            theirs[4].weight.data, theirs[4].bias.data = own.norm.scale.data, own.norm.shift.data
    for theirs, own in pairs:
        theirs.weight.data, theirs.bias.data = own.weight.data.T, own.bias.data


@pytest.mark.parametrize(("code", "batch_size"), FULL_AND_SAMPLED)
def test_the_autogcl_baselines_on_one_graph_are_the_same_algorithm(code, batch_size, monkeypatch):
    model = AutoGCL(readout="last", hidden_dim=8, proj_dim=4, fanouts=(-1, -1), batch_size=batch_size)
    _, ours = objective_of(model, *communities()[:2])
    peer, seeds = CASES["autogcl"].peers[code](ours.train()), torch.arange(20 if batch_size else 60)
    copy_gins(peer, ours.network)
    monkeypatch.setattr(Draws, "gumbel", lambda *_: torch.zeros(3))
    monkeypatch.setattr(peer, "choose", lambda logits: torch.eye(3)[logits.argmax(1)])
    for step in range(3):
        draws = Draws(0, "step", step)
        draws.seed()
        monkeypatch.setattr(peer, "views", draws.subset(3, 2).tolist)
        theirs = (peer.sampled_loss if batch_size else peer.full_graph_loss)(seeds)
        close(ours.loss(Batch(seeds, not batch_size), Draws(0, "step", step)), theirs, 1e-3)


def test_the_structural_baseline_is_the_same_algorithm():
    (graph, _, _), model = communities(), StructuralPretraining(out_dim=8)
    schedule = start(model, inputs := model.inputs(graph))
    ours = model.new_objective(inputs, schedule).train()
    expected, encoder = ours.loss(Batch(torch.arange(60), True), Draws(0, "step")), ours.network.encoder
    peer, pairs = CASES["structural"].peers["plain DGL"](ours), []
    for theirs, own in zip(peer.blocks, encoder.blocks, strict=True):
        pairs += [(theirs[0], own.first), (theirs[2], own.second)]
    for theirs, own in [*pairs, (peer.input, encoder.input)]:
        theirs.weight.data, theirs.bias.data = own.weight.data.T, own.bias.data
    close(peer.full_graph_loss(torch.arange(60)), expected)


def test_the_floor_counts_arithmetic_or_traffic():
    x = torch.ones(10, 4)
    assert floor_of(lambda: x @ x.T, Machine(1, 1e9)) == 2 * 10 * 4 * 10
    assert floor_of(lambda: spmm(SparseMatrix.identity(10), x), Machine(1e9, 1)) == 4 * (40 + 40 + 20)


def test_the_one_command_and_the_scaling_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(throughput, "_apart", lambda function, *arguments: function(*arguments))
    save_toy("toy.npz")
    for options, count in (
        ("--method sail", 14),
        ("--phase epoch inference --set proj_dim=8 --method sublime ftgcl autogcl", 15),
    ):
        monkeypatch.setattr(sys, "argv", f"script toy.npz --quick --json out --plot out.png {options}".split())
        throughput.main()
        rows = json.loads((tmp_path / "out").read_text())["rows"]
        assert len(rows) == count and all(row["plain DGL"] and row["floor"] for row in rows if row["phase"] == "epoch")
    graph = dglgcl.structure.block_model(3000, 3, 10, 20, 3)
    data = dglgcl.data.Dataset("blocks", graph, torch.eye(3)[graph.ndata["block"]], graph.ndata["block"])
    small = scaling.shrunk(data, 1000, tmp_path / "small.npz").load()
    assert 0.9 < 3 * small.graph.num_edges() / graph.num_edges() < 1.1
    assert small.features.argmax(1)[torch.stack(small.graph.edges())].diff(dim=0).eq(0).float().mean() > 0.85
    scaling.plot([{"method": "sail", "nodes": 9, "microseconds a node": 1, "peak GiB": 1}], tmp_path / "plot.svg")
    assert "SAIL" in (tmp_path / "plot.svg").read_text() and (tmp_path / "out.png").exists()


@pytest.mark.parametrize("code", ["plain DGL", "PyTorch Geometric"])
def test_the_autogcl_baselines_are_the_same_algorithm(code, monkeypatch):
    _, ours = objective_of(AutoGCL(hidden_dim=8, generator_dim=8, proj_dim=4, scaling="rms"), collection(9)[0], None)
    copy_gins(peer := ON_COLLECTIONS["autogcl"].peers[code](ours.train()), ours.network)
    noise = torch.tensor([0.0, -1.5, 0.0])  # No graph loses every node, which only ours prevents.
    monkeypatch.setattr(Draws, "gumbel", lambda *_: noise)
    monkeypatch.setattr(peer, "choose", lambda logits: torch.eye(3)[(logits + noise).argmax(1)])
    for step in range(3):
        views = Draws(0, "step", step).subset(3, 2).tolist()
        close(
            ours.loss(Batch(torch.arange(9), False), Draws(0, "step", step)),
            peer.sampled_loss(torch.arange(9), views),
            1e-3,
        )


@pytest.mark.parametrize("rival", ["bgrl", "graphmae"])
def test_the_peers_learn(rival, monkeypatch):
    """Their clock counts its own readings, so that the number of steps is fixed."""
    data = faint_classes()
    inputs = Inputs.checked(data.graph, data.features)
    monkeypatch.setattr(rivals, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    untrained, trained = (clustering_scores(getattr(rivals, rival)(inputs, steps, 0), Task(data)) for steps in (1, 40))
    assert trained["nmi"] > untrained["nmi"] + 2


def test_deepwalk_finds_communities():
    graph, _, labels = communities(size=300)
    rows = rivals.deepwalk(Inputs.checked(graph, None), 10, 40, 0)
    assert probe_score(rows, Task(Dataset("toy", graph, None, labels))).valid > 80


def test_the_gpu_benchmark_runs_small(tmp_path, monkeypatch):
    options = ["--device", "cpu", "--shrink", "2000", "--json", str(tmp_path / "out")]
    monkeypatch.setattr(sys, "argv", ["script", *options])
    gpu.main()
    rows = json.loads((tmp_path / "out").read_text())["rows"]
    assert len(rows) == 16 and all(row["ms"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("script", "options", "rows"),
    [
        (throughput, "--quick --only sampled --batch-size 50 --method structural --phase epoch", 2),
        (accuracy, "--seeds 2 --select --random-edges 1 --set epochs=2", 7),
        (accuracy, "--method ftgcl --seeds 1 --supervised --random-splits --set epochs=2", 4),
        (accuracy, "--method sail --seeds 1 --links --set epochs=2", 6),
        (transfer, "toy.npz:link --seeds 1 --set epochs=1 --set max_nodes=100 --tune epochs=1", 10),
        (centralities, "", 4),
        (ideas, "--seeds 1 --set epochs=2", 8),
        (quality, "--seeds 1 --gcn --method sublime --method propagation --set epochs=2", 14),
        (neighbors, "--set epochs=2", 4),
    ],
)
def test_scripts_run_and_show_no_test_score_unasked(script, options, rows, tmp_path, monkeypatch):
    save_toy(tmp_path / "toy.npz")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script", "toy.npz", *options.split(), "--json", "out"])
    script.main()
    result = json.loads((tmp_path / "out").read_text())
    assert len(result["rows"]) == rows and "test" not in result["rows"][0] and "test" not in result["title"]
