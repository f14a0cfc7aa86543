from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import dglgcl
from dglgcl._graph import to_adjacency
from dglgcl.data import Dataset
from dglgcl.evaluation import Task, fit_probe
from dglgcl.evaluation.predictor import Predictor
from tests.support import close, communities, randn

NAMES = np.array(["=cat", "dog", "émeu"])
DATA = "edges.csv --features features.csv"


@pytest.fixture
def classes(cli):
    graph, x, labels = communities(size=300)
    pd.DataFrame(np.stack(graph.edges(), 1), columns=["source", "target"]).map("n{}".format).to_csv(
        "edges.csv", index=False
    )
    pd.DataFrame(x.numpy()).add_prefix("f").rename("n{}".format).rename_axis("id").to_csv("features.csv")
    return labels.numpy()


def trained(cli, labels, options=""):
    pd.DataFrame({"label": labels}).rename("n{}".format).rename_axis("id")[:250].to_csv("labels.csv")
    assert cli(f"train propagation {DATA} --labels labels.csv {options} --out run")[1] is None
    table = dglgcl.open_run("run").predict().to_pandas()
    assert list(table) == ["id", "prediction", "confidence"] and table.confidence.between(0, 1).all()
    return table.set_index(table.id.str[1:].astype(int)).sort_index()


def test_every_node_gets_its_class_by_name_without_the_data(cli, classes):
    table = trained(cli, NAMES[classes])
    assert (table.prediction == NAMES[classes]).mean() > 0.95 and table.confidence.mean() > 0.8
    assert cli(f"predict run {DATA} --no-smooth --out new.parquet")[1] is None
    for name in ("edges.csv", "features.csv", "labels.csv"):
        Path(name).unlink()
    assert cli("predict run --no-smooth --out own.parquet")[1] is None
    assert pd.read_parquet("new.parquet").equals(pd.read_parquet("own.parquet"))
    assert "smoothed over" in cli("predict run --smooth --out p.csv")[0]
    assert {*pd.read_csv("p.csv").prediction} == {"'=cat", "dog", "émeu"}


def test_values_come_in_their_own_unit(cli, classes):
    values = 1000 * classes + np.random.default_rng(0).random(300)
    table = trained(cli, values, "--no-eval")
    assert abs(table.prediction - values).mean() < 150 and table.confidence.min() > 0.9


def test_several_labels_come_as_a_list(cli, classes):
    labels = np.array(["a|b", "b", "a|c"])[classes]
    assert (trained(cli, labels).prediction.map("|".join) == labels).mean() > 0.9
    assert cli("predict run --out p.csv")[1] is None and "a|b" in {*pd.read_csv("p.csv").prediction}


def test_it_needs_labels_and_follows_the_latest(cli, classes):
    assert cli(f"train propagation {DATA} --out run")[1] is None
    assert "evaluate RUN --labels" in cli("predict run --out p.csv")[1]
    for labels in (classes + 5, NAMES[classes]):
        pd.DataFrame({"label": labels}).rename("n{}".format).rename_axis("id").to_csv("labels.csv")
        assert cli("evaluate run --labels labels.csv")[1] is None
        assert {*dglgcl.open_run("run").predict()["prediction"].to_pylist()} == {*labels.tolist()}


def test_a_tuned_network_predicts(cli, classes):
    trained(cli, NAMES[classes])
    assert cli(f"finetune run {DATA} --labels labels.csv --epochs 30 --out tuned")[1] is None
    assert cli("predict tuned --out own.parquet")[1] is cli(f"predict tuned {DATA} --out new.parquet")[1] is None
    table = pd.read_parquet("own.parquet")
    assert table.equals(pd.read_parquet("new.parquet"))
    assert (table.prediction == NAMES[classes][table.id.str[1:].astype(int)]).mean() > 0.9


@pytest.mark.parametrize("edges_tell", [True, False])
def test_smoothing_is_on_where_it_helps_and_reads_no_test_label(edges_tell):
    graph, _, labels = communities(size=900)
    labels = labels if edges_tell else labels[torch.randperm(900, generator=torch.Generator().manual_seed(0))]
    x, matrix = torch.eye(3)[labels] + (0.7 if edges_tell else 0.2) * randn(900, 3), to_adjacency(graph)
    task = Task(Dataset("noisy", graph, x, labels))
    predictor = Predictor.of(fit_probe(x, task), x, task, None, matrix)
    assert (min(predictor.hops) > 0) == (max(predictor.hops) > 0) == edges_tell
    start, looped = predictor.predictions(x).double(), matrix.to_dense().double() + torch.eye(900)
    known = start.index_put((task.split.train,), torch.eye(3).double()[labels[task.split.train]])
    close(predictor.predictions(x, matrix, 1, True), 0.4 * start + 0.6 * looped @ known / looped.sum(1, keepdim=True))
    task.labels[task.split.test] = 0
    assert torch.equal((again := Predictor.of(fit_probe(x, task), x, task, None, matrix)).weight, predictor.weight)
    assert again.hops == predictor.hops
