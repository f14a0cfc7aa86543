import itertools
import json
import sys
from types import SimpleNamespace

import pytest
import torch

import dglgcl
from benchmarks import (
    accuracy,
    centralities,
    gpu,
    ideas,
    large,
    neighbors,
    quality,
    rivals,
    scaling,
    throughput,
    time_to_accuracy,
    transfer,
)
from benchmarks.cases import BACKENDS
from benchmarks.floor import Machine, floor_of
from benchmarks.pyg_sublime import PygSublime
from dglgcl import SUBLIME
from dglgcl._graph import edge_signal
from dglgcl._inputs.inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.evaluation import Task, clustering_scores, probe_score
from dglgcl.objective import Batch, Schedule
from dglgcl_kernels import SparseMatrix, spmm
from tests.support import close, communities, faint_classes, save_toy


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


def test_a_generated_graph_loads_and_its_edges_join_similar_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(large, "_BLOCK", 7000)
    large.generate(tmp_path, 20_000)
    data = dglgcl.load_dataset(tmp_path)
    inputs = Inputs.checked(data.graph, data.features)
    assert data.edge_rows == 300_000 and data.features.shape == (20_000, 64)
    assert edge_signal(inputs.graph, inputs.features) > 0.3


def test_the_floor_counts_arithmetic_or_traffic():
    x = torch.ones(10, 4)
    assert floor_of(lambda: x @ x.T, Machine(1, 1e9)) == 2 * 10 * 4 * 10
    assert floor_of(lambda: spmm(SparseMatrix.identity(10), x), Machine(1e9, 1)) == 4 * (40 + 40 + 20)


def test_the_one_command_and_the_scaling_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(throughput, "_apart", lambda function, *arguments: function(*arguments))
    save_toy("toy.npz")
    for options, count in (
        ("--method sail", 17),
        ("--phase epoch inference --set proj_dim=8 --method sublime ftgcl autogcl", 15),
    ):
        monkeypatch.setattr(sys, "argv", f"script toy.npz --quick --json out --plot out.png {options}".split())
        throughput.main()
        rows = json.loads((tmp_path / "out").read_text())["rows"]
        assert len(rows) == count and bool(epochs := [row for row in rows if row["phase"] == "epoch"])
        assert all(row["floor"] and row["ratio"] == min(map(row.get, BACKENDS)) / row["dglgcl"] for row in epochs)
    graph = dglgcl.structure.block_model(3000, 3, 10, 20, 3)
    data = dglgcl.data.Dataset("blocks", graph, torch.eye(3)[graph.ndata["block"]], graph.ndata["block"])
    small = scaling.shrunk(data, 1000, tmp_path / "small.npz").load()
    assert 0.9 < 3 * small.graph.num_edges() / graph.num_edges() < 1.1
    assert small.features.argmax(1)[torch.stack(small.graph.edges())].diff(dim=0).eq(0).float().mean() > 0.85
    scaling.plot([{"method": "sail", "nodes": 9, "microseconds a node": 1, "peak GiB": 1}], tmp_path / "plot.svg")
    assert "SAIL" in (tmp_path / "plot.svg").read_text() and (tmp_path / "out.png").exists()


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


def test_the_time_to_accuracy_is_to_the_best_peers_final_score():
    ours = {"quick": [(2.0, 81.0)], "poor": [(1.0, 79.0)]}
    peers = {"best": [(5.0, 70.0), (10.0, 80.5), (20.0, 80.0)], "other": [(8.0, 60.0)]}
    rows = [(row["seconds to the target"], row["times sooner"]) for row in time_to_accuracy.standings(ours, peers)]
    assert rows == [(2, 5), ("never", None), (10, 1), ("never", None)]


def test_the_gpu_benchmark_runs_small(tmp_path, monkeypatch):
    options = ["--device", "cpu", "--shrink", "2000", "--json", str(tmp_path / "out")]
    monkeypatch.setattr(sys, "argv", ["script", *options])
    gpu.main()
    rows = json.loads((tmp_path / "out").read_text())["rows"]
    assert sum(row["peer"] == "PyTorch Geometric" for row in rows) == 7
    assert len(rows) == 27 + min(5, torch.get_num_threads().bit_length())
    assert all(row["what"].startswith("accuracy") or row["ms"] > 0 for row in rows)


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
        (time_to_accuracy, "--method sublime --budget 0.1 --checks 2 --features with --set epochs=2", 4),
        (time_to_accuracy, "--method propagation --budget 0.01 --features without", 2),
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
