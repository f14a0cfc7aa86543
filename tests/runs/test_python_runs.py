import os

import numpy as np
import pytest
import torch

import dglgcl
from dglgcl._utils.array_cache import BoundedCache


def test_python_writes_the_run_that_the_command_does(cli, capsys):
    model = dglgcl.SAIL(epochs=2)
    run = dglgcl.train_run(model, "toy.npz", "python")
    assert capsys.readouterr() == ("", "") and not hasattr(model, "settings_")
    assert cli("train sail toy.npz --epochs 2 --out command")[1] is None
    other = dglgcl.open_run("command")
    assert torch.equal(run.embeddings, other.embeddings) and run.metrics["scores"] == other.metrics["scores"]
    assert "is trained already" in cli("train sail toy.npz --epochs 2 --out python --resume")[0]
    assert "links" in run.evaluate(links=True) and run.report().is_file() and len(run.node_ids) == 150
    with pytest.raises(dglgcl.InputError, match="is not a run"):
        dglgcl.open_run(".")


def test_help_lists_the_settings(cli):
    assert "fading: What the student keeps" in cli("train sail --help")[0]
    assert "encoder_lr: " in cli("finetune --help")[0]
    assert "fading" not in cli("train --help")[0]


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = BoundedCache(tmp_path, 20_000)
    cache.put("first", np.zeros(1000))
    cache.put("second", np.ones(1000))
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    assert cache.get("first") is not None
    cache.put("third", np.ones(1000))
    assert [cache.get(key) is not None for key in ("first", "second", "third")] == [True, False, True]


def test_an_open_run_follows_its_folder(cli):
    first = dglgcl.train_run(dglgcl.Propagation(out_dim=8), dglgcl.data.Source("toy.npz", split=np.int64(1)), "run")
    first.embeddings.zero_()
    first.export("rows.npy")
    assert np.load("rows.npy").any()
    second = dglgcl.train_run(dglgcl.SAIL(epochs=1, out_dim=8), "toy.npz", "run", overwrite=True)
    scores = second.metrics["scores"]
    assert first.evaluate()["scores"] == scores and torch.equal(first.embeddings, second.embeddings)
    with pytest.raises(dglgcl.InputError, match="needs a name or a path"):
        dglgcl.train_run(dglgcl.SAIL(), dglgcl.load_dataset("toy.npz"), "other")


def test_a_structural_run_keeps_the_types_of_its_nodes(tmp_path):
    pairs = [f"{user},{(user + step) % 9}\n" for user in range(20) for step in (0, 2)]
    (tmp_path / "pairs.csv").write_text("user,item\n" + "".join(pairs))
    source = dglgcl.data.Source(str(tmp_path / "pairs.csv"), read={"bipartite": "yes"})
    dglgcl.train_run(dglgcl.StructuralPretraining(epochs=1), source, tmp_path / "run")
    assert (tmp_path / "run" / "nodes.csv").read_text().splitlines()[:2] == ["id,type", "0,user"]
