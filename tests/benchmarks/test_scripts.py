import json
import sys

import numpy as np
import pytest
import torch

from benchmarks import accuracy, gpu, neighbors, throughput
from benchmarks.plain_sublime import PlainSublime
from benchmarks.pyg_sublime import PygSublime
from dglgcl import SUBLIME
from dglgcl.graphs import to_adjacency, to_dgl
from dglgcl.randomness import Draws
from dglgcl.training import Batch, Schedule
from tests.support import close, communities


@pytest.mark.parametrize("batches", [{}, {"batch_size": 60, "fanouts": (-1, -1)}])
def test_the_plain_baseline_is_the_same_algorithm(batches):
    graph, x, _ = communities()
    quiet = {"dropout": 0, "edge_drop": 0, "learner_mask": 0, "anchor_mask": 0}
    settings = throughput.CASES["sublime"].sizes | throughput.CASES["sublime"].algorithm | quiet | batches
    untrained, trained = (SUBLIME(device="cpu", **settings, epochs=epochs).fit(graph, x) for epochs in (0, 1))
    torch.manual_seed(0)
    plain, network = PlainSublime(to_dgl(to_adjacency(graph).pattern), x, untrained.settings_), untrained.network_
    for theirs, ours in zip(plain.layers, network.encoder.layers, strict=True):
        theirs.weight.data = ours.weight.data
    for theirs, ours in zip(plain.head[::2], network.head.children(), strict=True):
        theirs.weight.data, theirs.bias.data = ours.weight.data.T.contiguous(), ours.bias.data
    close(torch.tensor(plain.epoch()[1]), torch.tensor(trained.history_.losses[0]), 1e-3)


def test_the_pyg_peer_is_the_same_step():
    (graph, x, _), seeds = communities(), torch.arange(20)
    model = SUBLIME(device="cpu", epochs=0, batch_size=20, learner_mask=0, anchor_mask=0).fit(graph, x)
    objective = model._objective(model.inputs(graph, x), Schedule.of(model.settings_, 60))
    with torch.no_grad():
        objective.before_epoch(0, torch.arange(60), Draws(0, "epoch"))
    peer = PygSublime(objective)
    theirs = peer.step(*peer.samples(seeds, Draws(0, "step")))
    ours = objective.loss(Batch(seeds, full_graph=False), Draws(0, "step"))
    ours.backward()
    close(ours, theirs)
    close(objective.structure.learner.first.grad, peer.p["learner_first"].grad)


def test_the_gpu_benchmark_runs_small(tmp_path, monkeypatch):
    options = ["--device", "cpu", "--shrink", "2000", "--json", str(tmp_path / "out")]
    monkeypatch.setattr(sys, "argv", ["script", *options])
    gpu.main()
    rows = json.loads((tmp_path / "out").read_text())["rows"]
    assert len(rows) == 16 and all(row["ms"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("script", "options", "rows"),
    [
        (throughput, "--epochs 1 --only sampled --batch-size 50", 2),
        (accuracy, "--seeds 2 --select --random-edges 1 --set epochs=2", 7),
        (neighbors, "--set epochs=2", 4),
    ],
)
def test_scripts_run_and_show_no_test_score_unasked(script, options, rows, tmp_path, monkeypatch):
    graph, x, labels = communities(size=150)
    np.savez(tmp_path / "toy.npz", node_features=x, node_labels=labels, edges=np.stack(graph.edges(), 1))
    monkeypatch.setattr(
        sys, "argv", ["script", str(tmp_path / "toy.npz"), "--json", str(tmp_path / "out"), *options.split()]
    )
    script.main()
    result = json.loads((tmp_path / "out").read_text())
    assert len(result["rows"]) == rows and "test" not in result["rows"][0] and "test" not in result["title"]
