import contextlib
import dataclasses
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

import dglgcl
from dglgcl import Checkpoints, InputError, finetune
from dglgcl.data import Dataset, Source
from dglgcl.finetuning import load_tuned, objective
from dglgcl.runs import finetune_run, train_run
from tests.support import collection, communities, save_toy


@contextlib.contextmanager
def interrupted(after):
    """After so many checkpoints."""
    save, steps = Checkpoints.save, []

    def counting(self, step, *arguments, **options):
        save(self, step, *arguments, **options)
        steps.append(step)
        if len(steps) == after:
            raise KeyboardInterrupt

    with patch.object(Checkpoints, "save", counting), pytest.raises(KeyboardInterrupt):
        yield


@pytest.mark.parametrize(
    ("name", "task", "sampled"),
    [
        ("sublime", "node", False),
        ("sail", "link", False),
        ("autogcl", "node", True),
        ("autogcl", "graph", False),
        ("structural", "node", False),
        ("propagation", "node", False),
    ],
)
def test_a_resumed_run_is_exact(name, task, sampled, tmp_path, monkeypatch):
    monkeypatch.setattr(objective, "MAX_NODE_VALUES", 0 if sampled else 2**28)
    graphs, labels = collection(200)
    data = Dataset("toys", graphs, None, labels) if task == "graph" else Dataset("toy", *communities(200, noise=2))
    model = dglgcl.methods.METHODS[name](device="cpu", out_dim=8, epochs=1).fit(data.graph, data.features)
    whole = finetune(model, data, task, epochs=4, batch_size=10)
    with interrupted(after=5):
        finetune(model, data, task, epochs=4, batch_size=10, checkpoints=Checkpoints(tmp_path, every=0))
    resumed = finetune(model, data, task, epochs=4, batch_size=10, checkpoints=tmp_path)
    assert resumed.history_.resumed_from_step == (4 if task == "link" else 5)  # One step was of pre-training.
    assert resumed.history_.losses == whole.history_.losses and resumed.selected_epoch_ == whole.selected_epoch_
    torch.testing.assert_close(resumed.network_.state_dict(), whole.network_.state_dict(), rtol=0, atol=0)


def test_another_job_is_not_resumed(tmp_path):
    data = Dataset("toy", *communities(200))
    model, other = (dglgcl.StructuralPretraining(epochs=0, seed=seed).fit(data.graph) for seed in (0, 1))
    finetune(model, data, epochs=1, checkpoints=tmp_path)
    for arguments, settings, message in [
        ((other, data), {}, "other start"),
        ((model, dataclasses.replace(data, features=data.features + 1)), {}, "other data"),
        ((model, dataclasses.replace(data, labels=data.labels.roll(1))), {}, "other labels"),
        ((model, data), {"lr": 0.1}, "lr=0.003, not 0.1"),
        ((model, data), {"pretrained": False}, "pretrained=True"),
    ]:
        with pytest.raises(InputError, match=message):
            finetune(*arguments, epochs=1, checkpoints=tmp_path, **settings)


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_toy("toy.npz")
    train_run(dglgcl.SAIL(device="cpu", out_dim=8, epochs=1), "toy.npz", "run", evaluate=False)
    return lambda out, epochs=4, **options: finetune_run("run", "toy.npz", out, settings={"epochs": epochs}, **options)


def files(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("after", [2, 6], ids=["pre-trained", "from scratch"])
def test_a_folder_resumes_and_then_holds_the_network(tune, after):
    tune("whole")
    with interrupted(after):
        tune("tuned", checkpoint_every=0)
    with pytest.raises(InputError, match="add --resume"):
        tune("tuned")
    assert tune("tuned", resume=True).history_.resumed_from_step == min(after, 4)
    assert files("tuned") == ["dglgcl.json", "metrics.json", "predictions.npy", "tuned.safetensors"]
    metrics, expected = (json.loads(Path(out, "metrics.json").read_text()) for out in ("tuned", "whole"))
    data = Source(**metrics["source"]).load()
    assert metrics == expected
    assert np.array_equal(load_tuned("tuned").predict(data.graph, data.features), np.load("whole/predictions.npy"))


def test_a_finished_folder_is_kept_and_an_overwritten_one_starts_again(tune):
    first, written = tune("tuned"), Path("tuned/tuned.safetensors").stat().st_mtime_ns
    assert tune("tuned", resume=True).score_.to_json() == first.score_.to_json()
    assert Path("tuned/tuned.safetensors").stat().st_mtime_ns == written
    with pytest.raises(InputError, match="epochs=4, not 5"):
        tune("tuned", 5, resume=True)
    with interrupted(after=7):
        tune("tuned", 5, overwrite=True, checkpoint_every=0)
    assert len(tune("tuned", 3, overwrite=True).history_.losses) == 3
    with pytest.raises(InputError, match="need --out"):
        tune(None, resume=True)


def test_a_folder_of_format_1_can_be_overwritten(tune):
    Path("old").mkdir()
    about = dict.fromkeys(["metric", "classes", "selected_epoch", "scores", "settings"]) | {"task": "node"}
    Path("old/metrics.json").write_text(json.dumps(about))
    np.save("old/predictions.npy", np.zeros(3))
    with pytest.raises(InputError, match="no fine-tuned network"):
        load_tuned("old")
    tune("old", overwrite=True)
    assert load_tuned("old").task == "node" and np.load("old/predictions.npy").shape == (150, 3)
