import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dglgcl
from dglgcl import InputError
from tests.support import communities

TERMS = {
    dglgcl.SAIL: {"edge", "intra", "inter"},
    dglgcl.SUBLIME: {"contrast"},
    dglgcl.FTGCL: {"feature_view", "topology_view", "neighborhood_view"},
    dglgcl.AutoGCL: {"contrast", "similarity"},
    dglgcl.StructuralPretraining: {"link", "rank", "cluster"},
}


@pytest.mark.parametrize("method", TERMS)
def test_a_callback_sees_every_step_and_changes_nothing(method):
    (graph, x, _), steps = communities(), []
    settings = {"epochs": 2, "batch_size": 30} | ({"similarity_weight": 1} if method is dglgcl.AutoGCL else {})
    model = method(**settings).fit(graph, x, callbacks=[steps.append, lambda step: 7])
    assert [(s.step, s.epoch, s.ends_epoch) for s in steps] == [(1, 1, 0), (2, 1, 1), (3, 2, 0), (4, 2, 1)]
    assert {name for step in steps for name in step.terms} == TERMS[method]
    assert [sum(step.terms.values()) for step in steps] == pytest.approx(model.history_.losses, rel=1e-5)
    assert torch.equal(model.embed(graph, x), method(**settings).fit(graph, x).embed(graph, x))


def test_a_stop_keeps_the_model_also_on_resuming(tmp_path):
    graph, x, _ = communities()
    options = {"callbacks": [lambda step: step.step == 3], "checkpoints": tmp_path}
    stopped = dglgcl.SUBLIME(epochs=50).fit(graph, x, **options)
    assert stopped.history_.stopped_early and len(stopped.history_.losses) == 3
    assert torch.equal(stopped.embed(graph, x), dglgcl.SUBLIME(epochs=3).fit(graph, x).embed(graph, x))
    assert len(dglgcl.SUBLIME(epochs=50).fit(graph, x, **options).history_.losses) == 3


def test_a_stop_is_scored_for_the_selection():
    graph, x, _ = communities()
    model = dglgcl.SAIL(epochs=90).fit(graph, x, select=lambda _: 1.0, callbacks=[lambda step: step.step == 4])
    assert model.selected_epoch_ == 4


def test_early_stopping_waits_for_a_plateau():
    losses = [9, 8, 7, 6, 5, 5, 5, 5]
    asked = [dglgcl.EarlyStopping(2)(dglgcl.Step(n, 8, n, True, 0, {}, losses[:n])) for n in range(1, 9)]
    assert asked == [False] * 7 + [True]
    with pytest.raises(InputError, match="patience"):
        dglgcl.EarlyStopping(0)
    with pytest.raises(InputError, match="list of functions"):
        dglgcl.SAIL().fit(*communities()[:2], callbacks=print)


def test_the_command_logs_and_stops(cli, monkeypatch):
    printed, error = cli("train sail toy.npz --epochs 300 --early-stopping 2 --tensorboard logs --no-eval --out run")
    losses, logged = dglgcl.open_run("run").metrics["losses"], EventAccumulator("logs").Reload()
    assert error is None and f"stopped early after {len(losses)} steps" in printed
    assert [event.value for event in logged.Scalars("loss")] == pytest.approx(losses)
    assert "loss/edge" in logged.Tags()["scalars"]
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    assert "dglgcl[tensorboard]" in cli("train sail toy.npz --tensorboard logs --out other")[1]
