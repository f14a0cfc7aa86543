"""Two real ranks on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

import dglgcl
from dglgcl.evaluation import Task, probe_score
from dglgcl.knn import nearest_neighbors
from tests.support import close, randn, save_toy
from tests.training.rank_program import DATA, MODELS, first_step, gradients, new_model

CHECKOUT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def torchrun(folder, *arguments, layout="--nproc-per-node 2", port=None):
    launch = f"-m torch.distributed.run {layout} --master-addr 127.0.0.1 --master-port {port or free_port()}"
    own = {"PYTHONPATH": str(CHECKOUT), "DGLGCL_CACHE": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": ""}
    own["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [sys.executable, *launch.split(), "-m", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=os.environ | own, stdout=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    process = torchrun(folder, "tests.training.rank_program", folder)
    process.communicate()
    assert process.returncode == 0
    return folder, [torch.load(folder / f"rank{rank}") for rank in range(2)]


@pytest.mark.parametrize("name", MODELS)
def test_the_gradients_are_one_processs_on_the_same_batches(name, two_ranks):
    alone = [gradients(objective, batches[at]) for at in range(2) for objective, batches in [first_step(name)]]
    for rank in two_ranks[1]:
        assert rank[name]["gradients"].keys() == alone[0].keys() | alone[1].keys()
        for key, gradient in rank[name]["gradients"].items():
            torch.testing.assert_close(gradient, sum(one.get(key, 0) for one in alone) / 2, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_the_ranks_agree_resume_and_learn_as_well(name, two_ranks):
    folder, (first, second) = two_ranks[0], (rank[name] for rank in two_ranks[1])
    assert all(torch.equal(value, second["state"][key]) for key, value in first["state"].items())
    assert all(torch.equal(first["rows"], rows) for rows in (second["rows"], first["resumed"], second["resumed"]))
    model = dglgcl.load(folder / f"{name}.model")
    close(model.embed(*DATA[:2]), first["rows"])
    assert (model.history_.ranks, len(model.history_.losses), model.history_.resumed_from_step) == (2, 12, 11)
    task = Task(dglgcl.data.Dataset("toy", *DATA, torch.arange(160).tensor_split([60, 150])))
    alone = new_model(name).fit(*DATA[:2]).embed(*DATA[:2])
    assert name == "structural" or probe_score(first["rows"], task).valid > max(80, probe_score(alone, task).valid - 4)


def test_a_divided_search_finds_the_same_neighbors(two_ranks):
    truth, (exact, approximate) = nearest_neighbors(randn(3000, 4), 5).ids, two_ranks[1][1]["neighbors"]
    assert (exact == truth).float().mean() > 0.999 and torch.equal(approximate, two_ranks[1][0]["neighbors"][1])
    assert (approximate[:, :, None] == truth[:, None]).any(2).float().mean() > 0.94


def test_two_machines_with_their_own_folders_give_one_whole_run(tmp_path):
    """Two ranks share the first machine's arrays, and a third has a copy."""
    folders, port, processes = [tmp_path / "first", tmp_path / "second"], free_port(), []
    for number, folder in enumerate(folders):
        folder.mkdir()
        graph, x, _ = save_toy(folder / "toy.npz")
        layout = f"--nnodes 2 --node-rank {number} --nproc-per-node {2 - number}"
        processes.append(torchrun(folder, "tests.training.machine_program", layout=layout, port=port))
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    seen = [torch.load(folder / f"rank{rank}") for rank, folder in enumerate([folders[0], *folders])]
    assert [one["filled"] for one in seen] == [[0, 1, 2, 0]] * 3
    assert [one["own"] for one in seen] == [[0, 1, -1, 0], [0, 1, -1, 0], [-1, -1, 2, -1]]
    for method in ("sail", "sublime"):
        run = dglgcl.open_run(folders[0] / method)
        assert run.metrics["ranks"] == 3
        close(torch.tensor(run.embeddings), run.model.embed(graph, x), 1e-3)
    assert all(torch.equal(one["embedded"], seen[0]["embedded"]) for one in seen)
    assert {path.name for path in folders[1].iterdir()} == {"toy.npz", "cache", "rank2"}
    assert not [*tmp_path.rglob(".draft*")]


def test_a_dead_rank_ends_the_job_and_it_can_be_resumed(tmp_path):
    save_toy(tmp_path / "toy.npz")
    line = "dglgcl train sail toy.npz --out run --epochs 200 --batch-size 50 --set out_dim=8 --checkpoint-every 0"
    process = torchrun(tmp_path, *line.split())
    while not dglgcl.Checkpoints(tmp_path / "run/checkpoints").files() and process.poll() is None:
        time.sleep(0.01)
    psutil.Process(process.pid).children()[-1].kill()
    process.communicate()
    assert process.returncode and not (tmp_path / "run/embeddings.npy").exists()
    printed = torchrun(tmp_path, *line.split(), "--resume").communicate()[0]
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert printed.count("with 2 ranks") == 1 and metrics["steps"] == 400 > metrics["resumed_from_step"] > 0
    assert metrics["scores"]["probe"]["trained"]["valid"] > 80
