"""Labels are read as they are meant, and leak neither into the features nor into a test."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import sklearn.cluster
import torch

import dglgcl
from dglgcl import InputError, load_dataset
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.evaluation import Task, validation_score
from dglgcl.evaluation.clustering import clustering_scores
from tests.support import communities, randn


def table(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(range(len(columns[0])), *columns, strict=True))
    Path(name).write_text("\n".join([header, *rows]) + "\n")
    return name


@pytest.mark.parametrize("name", ["Churn", "churn", "CHURN ", "_churn", "Chu rn"])
def test_a_label_is_no_feature_under_any_spelling(cli, name):
    x, y = np.arange(150) / 7, np.arange(150) % 2
    table("x.csv", "id,age,Churn,churn,Fold", x, y, y, y), table("y.csv", f"id,{name}", y)
    table("split.csv", "id,fold", ["train", "valid", "test"] * 50)
    data = load_dataset("toy.npz", features="x.csv", labels="y.csv", split="split.csv")
    assert data.feature_names == ("age",) and data.features.shape == (150, 1)


@pytest.mark.parametrize(
    ("cells", "read", "labels", "names"),
    [
        ([1, 2, "unknown"], {}, [1, 2, -1], None),
        ([1, "Unlabeled", 0], {}, [1, -1, 0], None),
        ([-1, 0, 1], {}, [-1, 0, 1], None),
        ([-1, 0, 1], {"labels.unknown": "nothing"}, [0, 1, 2], ("-1", "0", "1")),
        ([-1, 1, 0], {"labels.unknown": "0"}, [0, 1, -1], ("-1", "1")),
        ([-1, 999, 0, 1, 1], {"labels.unknown": "999"}, [-1, -1, 0], None),
        ([-1.0, 0.0, 1.0], {"labels.unknown": "-1"}, [-1, 0, 1], None),
        ([1, -1, ""], {}, [1, 0, -1], ("-1", "1")),
        (["cat", "unknown", "dog"], {"labels.unknown": "unknown"}, [0, -1, 1], ("cat", "dog")),
    ],
)
def test_which_cells_are_no_class(cli, cells, read, labels, names):
    data = load_dataset("toy.npz", labels=table("y.csv", "id,class", (cells * 50)[:150]), read=read)
    assert data.labels[:3].tolist() == labels and data.class_names == names


@pytest.mark.parametrize("cells", [["cat", "unknown", "dog"], [-2, -1, 1]])
def test_a_doubt_about_them_is_refused(cli, cells):
    with pytest.raises(InputError, match=r"labels\.unknown=nothing"):
        load_dataset("toy.npz", labels=table("y.csv", "id,class", cells * 50))


def test_labels_that_differ_only_in_case_are_classes_only_if_that_is_said(cli):
    with pytest.raises(InputError, match=r"'AA' differs .*labels\.column"):
        load_dataset("toy.npz", labels=table("y.csv", "id,class", ["AA", "Aa", "aa"] * 50))
    assert load_dataset("toy.npz", labels="y.csv", read={"labels.column": "class"}).class_names == ("AA", "Aa", "aa")


def test_the_command_says_how_it_read_them(cli):
    table("y.csv", "id,label", [-1, 0, 1] * 50), table("names.csv", "Id,Label", [f"Stop {n}" for n in range(150)])
    printed = cli("train propagation toy.npz --labels y.csv --out run --no-eval")[0]
    assert "classification, 2 classes (0, 1); 100 nodes have a label, and 50 have none" in printed
    assert "-1 means no label" in printed and "151 lines = 150 rows + 1 skipped (1 header)" in printed
    printed, error = cli("train propagation toy.npz --labels names.csv --out named")
    assert error is None and "names and not classes" in printed and "probe" not in printed


def test_a_node_that_picked_the_epoch_is_never_a_test_node(cli):
    y = list(np.arange(150) % 3)
    np.save("edges.npy", np.load("toy.npz")["edges"])
    table("fewer.csv", "id,label", [""] * 20 + y[20:]), table("all.csv", "id,label", y)
    assert cli("train autogcl edges.npy --labels fewer.csv --select valid --epochs 2 --out run --no-eval")[1] is None
    assert cli("evaluate run")[1] is None
    for line in ("evaluate run --labels all.csv", "finetune run edges.npy --labels all.csv --epochs 1"):
        assert "would now be test labels" in cli(line)[1]
    Path("all.csv").replace("fewer.csv")
    assert "would now be test labels" in cli("evaluate run")[1]


def test_nor_in_python_after_resuming_and_saving(tmp_path):
    graph, x, labels = communities()
    first, second = (Dataset("toy", graph, x, labels, random_split(labels, seed)) for seed in (0, 1))
    for _ in range(2):
        model = dglgcl.SAIL(epochs=2).fit(
            graph, x, select=lambda now: validation_score(now, first), checkpoints=tmp_path
        )
    validation_score(model, second)  # This one picks nothing.
    model.save(tmp_path / "model")
    model = dglgcl.load(tmp_path / "model")
    assert dglgcl.evaluate(model, first)["probe"]
    with pytest.raises(InputError, match="would now be test labels"):
        dglgcl.evaluate(model, second)
    with pytest.raises(InputError, match="would now be test labels"):
        dglgcl.evaluate(model, replace(second, features=x + 1))


def test_a_reports_scores_and_map_have_the_same_labels(cli):
    table("pets.csv", "id,label", ["cat", "dog"] * 75)
    cli("train propagation toy.npz --out run --no-eval"), cli("evaluate run --labels pets.csv"), cli("report run")
    page = Path("run/report.html").read_text("utf-8")
    assert "pets.csv" in page and ": cat<" in page and ": class 0<" not in page
    table("pets.csv", "id,label", ["cow", "cow", "hen"] * 50)
    cli("report run")
    page = Path("run/report.html").read_text("utf-8")
    assert "have changed since the scores" in page and ": cow<" not in page


def test_the_work_of_clustering_is_bounded_with_many_classes():
    labels, fit, fits = torch.arange(4000) % 1000, sklearn.cluster.KMeans.fit, []
    rows = randn(1000, 16)[labels] + 0.05 * randn(4000, 16, seed=1)
    with patch.object(sklearn.cluster.KMeans, "fit", lambda means, x: fits.append(means) or fit(means, x)):
        scores = clustering_scores(rows, Task(Dataset("many", None, rows, labels)))
    assert scores["nmi"] > 90 and sum(means.n_iter_ for means in fits) <= 10
