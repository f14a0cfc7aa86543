"""Stopped runs go on to the same bits, and trouble loses nothing."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, Checkpoints, InputError, StructuralPretraining
from dglgcl._training import loop as training
from dglgcl._utils import limits
from tests.support import collection, communities, save_toy

_SMALL = {"out_dim": 8, "epochs": 3}
_SUBLIME = _SMALL | {"hidden_dim": 8, "k": 3, "tau": 0.5, "anchor_every": 1, "refresh_steps": 4}
MODELS = {
    "sublime": (SUBLIME, _SUBLIME),
    "sublime-inference": (SUBLIME, _SUBLIME | {"mode": "inference", "learner": "mlp"}),
    "sublime-fgp": (SUBLIME, _SUBLIME | {"learner": "fgp"}),
    "ftgcl": (FTGCL, _SMALL),
    "sail": (SAIL, _SMALL | {"warmup": 0.2}),
    "sail-dropout": (SAIL, _SMALL | {"warmup": 0.2, "dropout": 0.3}),
    "autogcl": (AutoGCL, _SMALL | {"hidden_dim": 8}),
    "structural": (StructuralPretraining, _SMALL),
}


@pytest.fixture
def before_step(monkeypatch):
    """Sets what happens just before a step."""
    actions, take_step = {}, training.take_step

    def patched(objective, optimizers, batch, *rest):
        actions.pop(batch.step, lambda _: None)(objective)
        return take_step(objective, optimizers, batch, *rest)

    monkeypatch.setattr(training, "take_step", patched)
    return actions


def crash(_):
    raise ZeroDivisionError


@pytest.mark.parametrize("batch_size", [None, 20])
@pytest.mark.parametrize("name", MODELS)
def test_a_crash_before_every_step_changes_no_bit(name, batch_size, before_step, tmp_path):
    (method, settings), data = MODELS[name], communities()[:2]
    model = method(**settings, batch_size=batch_size)
    expected, losses = model.fit(*data).embed(*data), model.history_.losses
    before_step.update(dict.fromkeys(range(len(losses)), crash))
    for _ in losses:
        with pytest.raises(ZeroDivisionError):
            model.fit(*data, checkpoints=Checkpoints(tmp_path, every=0))
    for resumed_from in (len(losses) - 1, len(losses)):
        history = model.fit(*data, checkpoints=tmp_path).history_
        assert torch.equal(model.embed(*data), expected) and history.losses == losses
        assert (history.resumed_from_step, len(history.epoch_seconds)) == (resumed_from, 3)
    assert len(list(tmp_path.iterdir())) == min(2, len(losses))


def test_the_best_epoch_and_a_collections_labels_survive(before_step, tmp_path):
    (graphs, labels), scores = collection(8), iter([5, 1, 2] * 2)
    model = AutoGCL(**_SMALL, hidden_dim=8, batch_size=4, select_every=1)
    expected = model.fit(graphs, labels=labels, select=lambda _: next(scores)).embed(graphs)
    before_step[3], options = crash, {"select": lambda _: next(scores), "checkpoints": Checkpoints(tmp_path, 0)}
    with pytest.raises(ZeroDivisionError):
        model.fit(graphs, labels=labels, **options)
    with pytest.raises(InputError, match="other data"):
        model.fit(graphs, labels=1 - labels, **options)
    assert (
        torch.equal(model.fit(graphs, labels=labels, **options).embed(graphs), expected) and model.selected_epoch_ == 1
    )


def test_ctrl_c_saves_inside_an_epoch_and_other_jobs_are_refused(before_step, tmp_path):
    (graph, x, _), handler = communities(), signal.signal(signal.SIGINT, signal.default_int_handler)
    before_step[3] = lambda _: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        SAIL(**_SMALL, batch_size=20).fit(graph, x, checkpoints=tmp_path)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    for model, features, message in (
        (SAIL(**_SMALL, batch_size=20, lr=0.5), x, r"lr=0\.003, not 0\.5"),
        (SAIL(**_SMALL, batch_size=20), x + 1, "other data"),
        (FTGCL(**_SMALL, batch_size=20), x, "method=sail"),
    ):
        with pytest.raises(InputError, match=f"cannot resume.*{message}"):
            model.fit(graph, features, checkpoints=tmp_path)
    assert SAIL(**_SMALL, batch_size=20).fit(graph, x, checkpoints=tmp_path).history_.resumed_from_step == 4


def flip_a_bit(path, share=0.5):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 1
    path.write_bytes(content)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, capsys):
    data, checkpoints, model = communities()[:2], Checkpoints(tmp_path, 0), SAIL(epochs=3)
    expected = model.fit(*data, checkpoints=checkpoints).embed(*data)
    flip_a_bit(checkpoints.files()[0])
    assert torch.equal(model.fit(*data, checkpoints=checkpoints, progress=True).embed(*data), expected)
    assert model.history_.resumed_from_step == 2 and "is damaged" in capsys.readouterr().err
    for file in checkpoints.files():
        file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"every checkpoint .* is damaged"):
        model.fit(*data, checkpoints=checkpoints)


def test_a_damaged_cache_is_read_again(tmp_path):
    save_toy(tmp_path / "toy.npz")
    expected = dglgcl.load_dataset(tmp_path / "toy.npz").features.clone()
    for name in ("features.npy", "indices.npy", "checksums.json"):
        flip_a_bit(next(Path(os.environ["DGLGCL_CACHE"]).rglob(name)))
        assert torch.equal(dglgcl.load_dataset(tmp_path / "toy.npz").features, expected)


@pytest.mark.parametrize("trouble", ["divergence", "full disk"])
def test_trouble_keeps_the_last_good_checkpoint(trouble, before_step, tmp_path, monkeypatch):
    def write_a_little(_tensors, path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    data, model, save_file = communities()[:2], SAIL(**_SMALL), safetensors.numpy.save_file
    expected = model.fit(*data).embed(*data)
    if trouble == "divergence":
        before_step[2] = lambda objective: objective.student.weight.data.fill_(torch.nan)
    else:
        before_step[2] = lambda _: monkeypatch.setattr(safetensors.numpy, "save_file", write_a_little)
    with pytest.raises(
        (InputError, OSError), match=r"loss is nan at step 3.*last good.*2\.safetensors|3\.safetensors: No space left"
    ):
        model.fit(*data, checkpoints=Checkpoints(tmp_path, 0))
    monkeypatch.setattr(safetensors.numpy, "save_file", save_file)
    assert len(list(tmp_path.iterdir())) == 2
    assert torch.equal(model.fit(*data, checkpoints=tmp_path).embed(*data), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SAIL(out_dim=10**9), "the weights.*out_dim"),
        (FTGCL(hidden_dim=4096, full_graph=True), "a step on 11,000 nodes.*set batch_size"),
        (SUBLIME(k=5000), "10,000 neighbours.*lower k"),
        (SUBLIME(learner="fgp", neighbors="exact"), "GiB.*neighbors='candidates'"),
    ],
)
def test_a_job_that_cannot_fit_is_refused(model, message, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**29)
    with pytest.raises(InputError, match=message):
        model.fit(dglgcl.structure.block_model(11_000, 2, 2, 3, 3), torch.arange(22_000.0).view(-1, 2))


def test_a_real_process_under_sigterm_and_sigkill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph, x, _ = save_toy("toy.npz")
    line = "train sail toy.npz --out run --epochs 150 --batch-size 50 --set out_dim=8 --no-eval --checkpoint-every 0"
    command, steps = [sys.executable, "-m", "dglgcl", *line.split(), "--resume"], Checkpoints("run/checkpoints")
    for number, code in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        before, process = steps.files(), subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while steps.files() == before and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        said = process.communicate()[1]
        assert process.returncode == code and "Traceback" not in said and (code < 0 or "--resume" in said)
    subprocess.run(command, check=True)
    expected = SAIL(epochs=150, batch_size=50, out_dim=8).fit(graph, x).embed(graph, x)
    assert np.array_equal(np.load("run/embeddings.npy"), expected)
    assert json.loads(Path("run/metrics.json").read_text())["resumed_from_step"] > 0
    assert not [path for path in Path("run").iterdir() if path.is_dir() or path.name.startswith(".")]
