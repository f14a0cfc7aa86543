"""The paths for huge graphs, on small ones: the limits are lowered."""

import contextlib
import shutil
from unittest.mock import patch

import dgl
import numpy as np
import psutil
import pytest
import torch

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, Propagation, StructuralPretraining
from dglgcl._graph import set_relations
from dglgcl._utils import budget, limits, runtime
from dglgcl.encoders import inference
from dglgcl.evaluation import Task, probe_score
from dglgcl.methods.base import node_method, pieces
from dglgcl.methods.sublime import metric_structure
from dglgcl_kernels import LazyRows, Rescaled, matrix, memory, pattern, rescaled
from tests.support import close, communities

GRAPH, X, LABELS = communities(size=400, noise=1.5)
SAMPLED = {"batch_size": 100, "epochs": 2, "out_dim": 32}
MODELS = {
    "propagation": Propagation(),
    "sail": SAIL(**SAMPLED),
    "sublime": SUBLIME(**SAMPLED, anchor_every=3),
    "ftgcl": FTGCL(**SAMPLED, cache=False),
    "autogcl": AutoGCL(**SAMPLED),
}
OTHERS = {
    "full sail": SAIL(steps=2, out_dim=32, dropout=0.1),
    "full sublime": SUBLIME(steps=2, out_dim=32),
    "inference": SUBLIME(**SAMPLED, mode="inference", learner="mlp"),
    "gnn learner": SUBLIME(**SAMPLED, learner="gnn"),
    "fgp": SUBLIME(**SAMPLED, learner="fgp"),
    "gat": FTGCL(steps=3, out_dim=32, encoder="gat", readout="last", cache=False),
    "sage": FTGCL(**SAMPLED, encoder="sage", views=["feature", "topology"], cache=False),
    "full autogcl": AutoGCL(steps=2, out_dim=32),
    "structural": StructuralPretraining(**SAMPLED),
}


@contextlib.contextmanager
def as_if_huge():
    lowered = [
        (pattern, "HUGE_FROM", 1500),
        (matrix, "LAZY_FROM", X.numel()),
        (memory, "_NARROW_UP_TO", 1500),
        (memory, "_POOLED_FROM", 1000),
        (memory, "_BLOCK", 128),
        (rescaled, "_ENTRIES_AT_ONCE", 1000),
        (metric_structure, "_PAIRS_AT_ONCE", 1000),
        (node_method, "_FITTED_ROWS", 399),
        (runtime, "_ROWS_AT_ONCE", 128),
        (inference, "_GATHERED_UP_TO", 100),
        (budget, "_LARGE_SHARE", 0),
        (budget, "_IN_FILES_FROM", 8000),
        (budget, "_LEAST_PAUSE", 0),
    ]
    with contextlib.ExitStack() as stack:
        for module, name, value in lowered:
            stack.enter_context(patch.object(module, name, value))
        yield


def fitted(model):
    return model.__sklearn_clone__().fit(GRAPH, X)


@pytest.mark.parametrize("name", MODELS | OTHERS)
def test_a_model_embeds_and_learns_alike_on_either_path(name):
    model, task = (MODELS | OTHERS)[name], Task(dglgcl.data.Dataset("toy", GRAPH, X, LABELS))
    usual = (plain := fitted(model)).embed(GRAPH, X)
    with as_if_huge():
        rows = (huge := fitted(model)).embed(GRAPH, X)
        again = None if isinstance(model, SUBLIME) else plain.embed(GRAPH, X)
        close(huge.embed(GRAPH, X, nodes=[5, 399, 5]), rows[[5, 399, 5]], 1e-3)
    close(usual if again is None else again, usual, 1e-3)
    assert name == "structural" or probe_score(rows, task).test() > probe_score(usual, task).test() - 5
    assert np.mean(huge.history_.losses or 0) == pytest.approx(np.mean(plain.history_.losses or 0), rel=0.1)


@pytest.mark.parametrize("name", ["propagation", "sail", "autogcl"])
def test_neither_the_operator_nor_the_scaled_features_are_built_whole(name, monkeypatch):
    monkeypatch.setattr("dglgcl.methods.autogcl.objective._CALIBRATION", {"node": 100})
    refusal = property(lambda _: pytest.fail("it was built whole"))
    with as_if_huge(), patch.object(Rescaled, "_whole", refusal), patch.object(LazyRows, "_whole", refusal):
        model = MODELS[name].__sklearn_clone__().set_params(region_dim=0, batch_size=20).fit(GRAPH, X)
        assert isinstance(model.scaled_features(inputs := model.inputs(GRAPH, X)), LazyRows)
        assert isinstance(model.operator(inputs), Rescaled) and inputs.graph.pattern.indptr.dtype == torch.int64
        assert model.embed(GRAPH, X).isfinite().all()


@pytest.mark.parametrize("method", ["sail", "sublime"])
def test_a_huge_run_resumes_to_the_bit_is_scored_and_leaves_no_scratch(cli, tmp_path, method):
    def stop(step):
        if step.step == 5:
            raise KeyboardInterrupt

    line = f"train {method} toy.npz --batch-size 50 --epochs 3 --set out_dim=16 --memory 2"
    with as_if_huge(), patch.object(pattern, "HUGE_FROM", 600), patch.object(matrix, "LAZY_FROM", 1800):
        assert cli(f"{line} --out whole")[1] is None
        model = dglgcl.methods.METHODS[method](batch_size=50, epochs=3, out_dim=16)
        with pytest.raises(KeyboardInterrupt):
            dglgcl.train_run(model, "toy.npz", "cut", callbacks=[stop], checkpoint_every=0)
        assert cli(f"{line} --out cut --resume")[1] is None
        assert cli("report cut")[1] is None and cli("predict cut --out p.csv")[1] is None
    whole, cut = dglgcl.open_run("whole"), dglgcl.open_run("cut")
    assert cut.metrics["resumed_from_step"] == 4 and np.array_equal(whole.embeddings, cut.embeddings)
    assert not [*(tmp_path / "cut").glob(".draft*")]


@pytest.mark.parametrize("mode", ["refinement", "inference"])
def test_a_learned_graph_is_the_same_from_blocks_of_rows(mode):
    graph = dgl.graph(GRAPH.edges(), num_nodes=400)
    set_relations(graph, torch.arange(graph.num_edges(), dtype=torch.int32) % 2, ["even", "odd"])
    model = SUBLIME(steps=3, out_dim=16, mode=mode).fit(graph, X)
    with torch.no_grad():
        whole = model._structure(model.inputs(graph, X)).final_graph()
        with patch.object(pattern, "HUGE_FROM", 1500), patch.object(metric_structure, "_PAIRS_AT_ONCE", 1000):
            blocks = model._structure(model.inputs(graph, X)).final_graph()
    assert isinstance(blocks, Rescaled) and bool(model.relation_weights_) == (mode == "refinement")
    close(blocks.to_dense(), whole.to_dense())


@contextlib.contextmanager
def in_pieces(size=14_000):
    with patch.multiple(pieces, _WHOLE_UP_TO=0, _BYTES_OF_A_PIECE=size, _PARTS_OF_A_PIECE=4):
        yield


@pytest.mark.parametrize("name", ["sail", "sublime", "ftgcl", "autogcl", "inference"])
def test_training_in_pieces_visits_each_node_once_learns_and_resumes(name, tmp_path):
    model = (MODELS | OTHERS)[name].__sklearn_clone__().set_params(batch_size=34)
    task, usual = Task(dglgcl.data.Dataset("toy", GRAPH, X, LABELS)), fitted(model).embed(GRAPH, X)
    with in_pieces(40_000 if isinstance(model, SUBLIME) else 12_000):
        with patch.object(pieces, "take_rows", wraps=pieces.take_rows) as taken:
            rows = (whole := fitted(model)).embed(GRAPH, X)
        model.fit(GRAPH, X, checkpoints=dglgcl.Checkpoints(tmp_path / "cut", every=0), callbacks=[copy_at(tmp_path)])
        resumed = model.fit(GRAPH, X, checkpoints=tmp_path / "copy")
    nodes = [call.args[1] for call in taken.call_args_list]
    assert len(nodes) >= 4 and len(whole.history_.losses) == 24 and resumed.history_.resumed_from_step == 19
    assert all(torch.equal(epoch.sort().values, torch.arange(400)) for epoch in torch.cat(nodes).view(2, 400))
    assert torch.equal(resumed.embed(GRAPH, X), rows)
    assert probe_score(rows, task).test() > probe_score(usual, task).test() - 5
    assert not isinstance(model, SUBLIME) or whole.learned_graph_.num_nodes() == 400


def copy_at(folder):
    return lambda step: step.step == 20 and shutil.copytree(folder / "cut", folder / "copy") and None


def test_pages_are_let_go_but_never_those_that_a_user_has_written(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2**14, 1024), np.float32))
    clean, written = (np.load(tmp_path / "x.npy", mmap_mode="c") for _ in range(2))
    written[3] = 7
    with as_if_huge(), budget.within_budget(tmp_path):
        for array in (clean, written):
            budget.take_in(budget.noted(array))
        (scratch := budget.new_file(2**26)).fill(9)
        assert clean.sum() == clean.size
        budget.release_pages()
        if budget._CAN_RELEASE:
            areas = psutil.Process().memory_maps(grouped=False)
            assert sorted(one.rss > 0 for one in areas if str(tmp_path) in one.path) == [False, False, True]
    assert (written[3] == 7).all() and (scratch == 9).all()


def test_a_job_past_its_budget_or_the_disk_is_refused_with_its_need(cli, monkeypatch):
    with as_if_huge(), dglgcl.memory_budget(1):
        monkeypatch.setattr("dglgcl.methods.base.memory._BYTES_FOR_A_NODE", 2**22)
        with pytest.raises(InputError, match=r"training on 400 nodes would need at least 2.1 GiB .* budget is 1.0 GiB"):
            fitted(MODELS["sail"])
    with as_if_huge(), patch("shutil.disk_usage") as usage, dglgcl.memory_budget(3):
        usage.return_value.free = 100_000
        with pytest.raises(InputError, match=r"400 nodes would need at least .* of disk in"):
            fitted(MODELS["sail"])
    for wrong in ("0", "nan", "-3"):
        assert "number of GiB from 1" in cli(f"train sail toy.npz --out run --memory {wrong}")[1]
    assert not limits._budgets


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [("0::/a/b", "a", "memory.max", "anon"), ("4:memory:/a", "memory/a", "memory.limit_in_bytes", "total_rss")],
)
def test_the_default_budget_is_most_of_what_a_control_group_has_left(tmp_path, monkeypatch, line, folder, limit, used):
    (tmp_path / folder / "b").mkdir(parents=True)
    for inner, most in ((folder, 2**29), (f"{folder}/b", "max")):
        (tmp_path / inner / limit).write_text(f"{most}\n")
        (tmp_path / inner / "memory.stat").write_text(f"file 999999999\n{used} {2**28}\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    own = psutil.Process().memory_info()
    assert limits.memory_limit() - own.rss + getattr(own, "shared", 0) == pytest.approx(0.9 * 2**28, abs=2**22)
