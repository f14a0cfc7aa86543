import json
import os
import subprocess
import sys
from unittest.mock import patch

import dgl
import numpy as np
import pytest
import scipy.sparse as sp

import dglgcl
from dglgcl.runs import scoring as commands
from dglgcl.runs.run_folder import RunFolder
from tests.support import collection, communities, dense_graph


def test_train_embed_evaluate(cli, tmp_path, monkeypatch):
    printed, error = cli("train sublime toy.npz --out run --epochs 2 --batch-size 50 --set k=3 --set fanouts=4,2")
    assert error is None
    for words in ("symmetrised", "learned graph", "given graph", "untrained encoder", "training-free", "NMI"):
        assert words in printed
    run = tmp_path / "run"
    metrics, model = json.loads((run / "metrics.json").read_text()), dglgcl.load(run)
    assert (metrics["steps"], metrics["select"], metrics["resumed_from_step"]) == (6, "last", None)
    assert json.loads((run / "settings.json").read_text())["settings"]["fanouts"] == [4, 2]
    assert (run / "nodes.csv").read_text().split() == ["id", *map(str, range(150))]
    assert np.array_equal(sp.load_npz(run / "graph.npz").toarray(), dense_graph(model.learned_graph_))
    assert cli("embed run toy.npz --out again.npy")[1] is None
    assert np.array_equal(np.load("again.npy"), np.load(run / "embeddings.npy"))
    monkeypatch.chdir(run)
    assert cli("evaluate .")[0].split("\n\n", 1)[1] in printed
    assert json.loads((run / "metrics.json").read_text())["scores"] == metrics["scores"]


@pytest.mark.parametrize("method", ["ftgcl", "sail"])
def test_an_edge_list_without_features_with_link_prediction(cli, tmp_path, method):
    graph, _, labels = communities(size=150)
    np.savetxt("toy.edgelist", 10 * np.stack(graph.edges(), 1), "%d")
    np.savetxt("labels-toy.txt", np.stack([10 * np.arange(150), labels], 1), "%d")
    cli("train sublime toy.npz --out run --epochs 0 --no-eval")
    printed, error = cli(f"train {method} toy.edgelist --out run --epochs 2 --links --select valid --overwrite")
    assert error is None and not (tmp_path / "run/graph.npz").exists()
    for words in ("structural", "untrained encoder", "four structural", "Smoothness", "test AUC"):
        assert words in printed
    assert (tmp_path / "run/nodes.csv").read_text().split()[:3] == ["id", "0", "10"]
    assert (
        cli("evaluate run --links")[0].split("\n\n", 1)[1] in printed
        and "links" in (tmp_path / "run/metrics.json").read_text()
    )
    assert cli("embed run toy.edgelist --out again.npy")[1] is None
    assert np.array_equal(np.load("again.npy"), np.load("run/embeddings.npy"))


def test_collections_semi_supervised_training_and_fine_tuning(cli, tmp_path):
    graphs, labels = collection(40)
    whole, small = dgl.batch(graphs), "--epochs 1 --set num_layers=1 --set out_dim=8"
    (tmp_path / "toys").mkdir()
    tables = {
        "A": np.stack(whole.edges(), 1),
        "graph_indicator": np.repeat(range(40), whole.batch_num_nodes()),
        "graph_labels": labels,
    }
    for name, table in tables.items():
        np.savetxt(f"toys/T_{name}.txt", np.asarray(table) + 1, "%d", ", ")
    assert "10-fold SVM, untrained" in cli(f"train autogcl toys --out run {small}")[0]
    assert np.load("run/embeddings.npy").shape == (40, 8) and "SVM" in cli("evaluate run")[0]
    assert "from scratch" in cli("finetune run toys --epochs 2 --out tuned")[0]
    assert np.load("tuned/predictions.npy").shape == (40, 2) and "holds a run" in cli("finetune run toys --out run")[1]
    printed = cli(f"train autogcl toys --out semi --semi-supervised --split 1 {small}")[0]
    assert "labels alone" in printed and "SVM" not in printed and "leak" in cli("evaluate semi --split 2")[1]
    assert "only autogcl and structural" in cli("train sail toys --out other")[1]
    printed = cli(f"train structural --out run --overwrite {small} --set num_graphs=3 --set max_nodes=100")[0]
    assert "Spearman" in printed and not (tmp_path / "run/embeddings.npy").exists()
    assert "link task" in cli("finetune run toy.npz --task link --freeze 1 --epochs 2")[0]
    assert "needs DATA" in cli("train sail --out other")[1]


def test_labels_do_not_reach_training(cli):
    np.save("other.npy", np.arange(150) // 30)
    cli("train sublime toy.npz --out a --epochs 2 --no-eval")
    cli("train sublime toy.npz --out b --epochs 2 --no-eval --labels other.npy")
    assert np.array_equal(np.load("a/embeddings.npy"), np.load("b/embeddings.npy"))


def test_selection_is_recorded_and_ties_the_run_to_its_split(cli, tmp_path):
    printed, _ = cli("train sublime toy.npz --out run --epochs 2 --select valid --no-eval")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["select"] == "valid" and f"picked epoch {metrics['selected_epoch']}" in printed
    assert "test labels" in cli("evaluate run --split 1")[1]
    assert "other labels" in cli("train sublime toy.npz --out run --epochs 2 --select valid --split 1 --resume")[1]
    assert len({path.stat().st_mode for path in (tmp_path / "run").iterdir()}) == 1


def test_results_are_saved_before_evaluation_and_never_replaced_unasked(cli, tmp_path):
    with patch.object(commands, "evaluate_checked", side_effect=OSError("stopped")):
        assert "stopped" in cli("train sublime toy.npz --out run --epochs 1")[1]
    first = np.load("run/embeddings.npy")
    (tmp_path / "run/notes.txt").write_text("mine")
    assert "--overwrite" in cli("train sublime toy.npz --out run --epochs 2")[1]
    (tmp_path / "mine.npy").touch()
    assert "--overwrite" in cli("embed run toy.npz --out mine.npy")[1]
    assert "k must" in cli("train sublime toy.npz --out run --overwrite --set k=150")[1]
    assert np.array_equal(np.load("run/embeddings.npy"), first)
    assert cli("train sublime toy.npz --out run --epochs 2 --overwrite --no-eval")[1] is None
    assert not np.array_equal(np.load("run/embeddings.npy"), first) and (tmp_path / "run/notes.txt").exists()


def test_changed_data_is_not_scored(cli):
    np.save("x.npy", np.eye(150))
    cli("train sublime toy.npz --features x.npy --out run --epochs 0 --no-eval")
    np.save("x.npy", np.eye(150)[::-1])
    assert "have changed" in cli("evaluate run")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train dgi toy.npz --out run", "unknown method 'dgi'"),
        ("train sublime toy.npz --out run --set kk=3", "unknown setting 'kk'"),
        ("train sublime toy.npz --out run --set k", "NAME=VALUE"),
        ("train sublime toy.npz --out run --set k=many", "k='many'"),
        ("train sublime toy.npz --out run --epochs 1 --set epochs=2", "twice"),
        ("train sublime toy.npz --out run --labels toy.npz", "name one with --read labels.column"),
        ("train sublime missing --out run", "missing is neither"),
        ("train sublime toy.npz --out toy.npz/run", "cannot write"),
        ("train sublime toy.npz --out run --device cuda", "'cuda' was asked for"),
        ("evaluate run", "no model"),
        ("report run", "not a run"),
        ("train sublime toy.npz --out run --labels none.csv", "none.csv does not exist"),
        ("train sublime toy.npz --out run --read header=no", "published format"),
        ("train sublime toy.npz --out run --read lables.header=no", "features, labels, split"),
        ("train sublime toy.npz --out run --checkpoint-every -1", "from 0 up"),
    ],
)
def test_a_mistake_ends_in_one_line(cli, tmp_path, line, message):
    error = cli(line)[1]
    assert message in error and "\n" not in error and not (tmp_path / "run").exists()


def test_a_usage_error_is_one_line(cli):
    for line in ("train sublime toy.npz", "trian", "train sublime toy.npz --out run --epochs many"):
        assert cli(line)[1] == 2 and cli.said.startswith("error: ") and cli.said.count("\n") == 1


def test_resuming_a_finished_run_and_a_folder_that_is_in_use(cli, tmp_path):
    line = "train sail toy.npz --out run --epochs 2"
    cli(f"{line} --no-eval")
    before = (tmp_path / "run/embeddings.npy").stat().st_mtime_ns
    printed, error = cli(f"{line} --resume")
    assert error is None and "trained already" in printed and "untrained encoder" in printed
    assert "seed=0, not 1" in cli(f"{line} --resume --seed 1")[1]
    np.save("x.npy", np.eye(150, 12))
    assert "other data" in cli(f"{line} --resume --features x.npy")[1]
    assert (tmp_path / "run/embeddings.npy").stat().st_mtime_ns == before
    with RunFolder(tmp_path / "run").claimed(overwrite=True):
        assert "another run is writing" in cli(f"{line} --overwrite")[1]
    assert "not empty" in cli("train sail toy.npz --out . --resume")[1]
    with patch.object(RunFolder, "save", side_effect=OSError("stopped")):
        cli(f"{line} --overwrite --seed 1")
    (tmp_path / "run/checkpoints/.DS_Store").touch()
    assert "add --resume" in cli(f"{line} --seed 1")[1] and cli(f"{line} --seed 1 --resume --no-eval")[1] is None
    assert json.loads((tmp_path / "run/metrics.json").read_text())["resumed_from_step"] == 2


def test_importing_and_fitting_are_silent_and_change_nothing(tmp_path):
    script = """if True:
        import os, signal, threading, warnings
        state = lambda: (dict(os.environ), threading.active_count(), warnings.filters[:], signal.getsignal(15))
        before = state()
        import dglgcl
        assert state() == before
        import torch
        torch.set_default_dtype(torch.float64)
        dglgcl.SUBLIME(epochs=1, k=2).fit(None, torch.eye(5), checkpoints="steps").embed(None, torch.eye(5))
        assert state()[1::2] == before[1::2] and torch.get_default_dtype() == torch.float64
        assert "DGLBACKEND" not in os.environ
    """
    environment = {name: value for name, value in os.environ.items() if name != "DGLBACKEND"} | {"HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"") and not (tmp_path / ".dgl").exists()


def test_help_does_not_import_torch():
    script = "import sys, dglgcl.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
