"""Regression and multi-label tasks, against scikit-learn and through the commands."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from sklearn import linear_model, metrics

import dglgcl
from dglgcl import InputError
from dglgcl._graph import set_node_types, set_relations
from dglgcl.data import Dataset, ogb
from dglgcl.data.dataset import random_split
from dglgcl.evaluation import Task, fit_probe, validation_score
from dglgcl.evaluation.metrics import best_threshold, f1_scores
from dglgcl.evaluation.probe import LogisticRegression, Ridge
from dglgcl.runs.report.embedding_map import embedding_map
from dglgcl.runs.summaries import describe_data
from tests.support import collection, communities, randn, random_mask, seeds

KINDS = ["regression", "multi-label"]


def targets(kind, classes):
    if kind == "regression":
        return 5000 + 100 * classes[:, None] + 10 * randn(len(classes), 1)
    return torch.tensor([[1.0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]])[classes]


def toy(kind, size=300):
    graph, x, classes = communities(size=size)
    return Dataset("toy", graph, x, labels := targets(kind, classes), random_split(labels, 0))


def task_of(labels, **fields):
    parts = torch.arange(len(labels) if not sp.issparse(labels) else labels.shape[0]).tensor_split(3)
    return Task(Dataset("toy", None, torch.zeros(sum(map(len, parts)), 1), labels, parts, **fields))


def with_gaps(table):
    return table.masked_fill(random_mask(*table.shape, 0.2, 5), torch.nan)


@pytest.mark.parametrize("strength", [0.1, 100])
@pytest.mark.parametrize("gaps", [False, True])
def test_the_probes_reach_scikit_learns_optimum_for_each_column(strength, gaps):
    x = torch.nn.functional.normalize(randn(400, 12) * torch.logspace(0, -2, 12) + 1)
    values = 10 * (x - x.mean(0)) @ randn(12, 3, seed=1) + randn(400, 3, seed=2)
    answers = (values > values.quantile(torch.tensor([0.5, 0.9, 0.98]), 0).diagonal()).float()
    values, answers = (with_gaps(values), with_gaps(answers)) if gaps else (values, answers)
    fits = Ridge(x, values).fit(strength), LogisticRegression(x, answers, 3).fit(strength)
    amounts, logits = (x @ weight + bias for weight, bias in fits)
    for at, known in enumerate(~values.isnan().T):
        ridge = linear_model.Ridge(1 / strength).fit(x[known].double(), values[known, at].double())
        assert abs(amounts[:, at].numpy() - ridge.predict(x.double())).max() < 1e-3
        logistic = linear_model.LogisticRegression(C=strength, tol=1e-10, max_iter=10_000)
        chances = logistic.fit(x[known].double(), answers[known, at]).predict_proba(x.double())[:, 1]
        assert abs(logits[:, at].sigmoid().numpy() - chances).max() < 3e-3


@given(seeds)
def test_regression_is_scored_in_the_targets_own_unit(seed):
    values, outputs = 50 + 7 * randn(60, 2, seed=seed), randn(60, 2, seed=seed + 1)
    task, train = task_of(values), values[:20].double()
    predicted = outputs * train.std(0, correction=0) + train.mean(0)
    assert torch.allclose(task.predictions(outputs).double(), predicted, atol=1e-4)
    pair, score = (values[40:], predicted[40:]), task.score(outputs.__getitem__)
    expected = metrics.root_mean_squared_error(*pair), metrics.mean_absolute_error(*pair), metrics.r2_score(*pair)
    assert [score.to_json()[key] for key in ("test", "test_mae", "test_r2")] == pytest.approx(expected, abs=1e-4)
    assert score.merit == -score.valid
    assert torch.allclose(task.predictions(torch.full((1, 2), 1e6)).double(), 2 * train.amax(0) - train.amin(0))


@given(seeds)
def test_multi_label_scores_are_scikit_learns(seed):
    truth = random_mask(150, 4, 0.4, seed).float()
    logits = truth + randn(150, 4, seed=seed)
    task = task_of(truth)
    score = task.score(logits.__getitem__)
    chosen = task.chosen_labels(logits[100:], score.threshold)
    expected = [100 * metrics.f1_score(truth[100:], chosen, average=mean) for mean in ("micro", "macro")]
    assert [score.test(), score.to_json()["test_macro_f1"]] == pytest.approx(expected)
    for metric, measure in (("roc_auc", metrics.roc_auc_score), ("ap", metrics.average_precision_score)):
        score = task_of(truth, metric=metric).score(logits.__getitem__)
        assert score.test() == pytest.approx(100 * measure(truth[100:], logits[100:]))


@given(seeds)
def test_no_threshold_beats_the_chosen_one_even_with_ties_and_gaps(seed):
    truth, logits = with_gaps(random_mask(12, 3, 0.3, seed).float()), (2 * randn(12, 3, seed=seed)).round()
    logits[: seed % 4, 0] = torch.inf
    known = ~truth.isnan()
    best = max(metrics.f1_score(truth[known], logits[known] > cut, zero_division=0) for cut in np.arange(-12.5, 12))
    assert f1_scores(truth, logits > best_threshold(truth, logits))["micro_f1"] == pytest.approx(100 * best)


def test_the_likeliest_label_is_given_only_if_every_training_row_has_one():
    truth, logits = targets("multi-label", torch.arange(30) % 3), torch.tensor([[-3.0, -1, -2, -4]])
    assert task_of(truth).chosen_labels(logits, 0).tolist() == [[False, True, False, False]]
    truth[0] = 0
    assert not task_of(truth).chosen_labels(logits, 0).any()


def test_ogbs_evaluator_scores_ogbs_tables_and_agrees():
    truth, logits = with_gaps(random_mask(90, 112, 0.1, 0).float()), randn(90, 112)
    theirs = ogb.evaluator("ogbn-proteins").eval({"y_true": truth[60:], "y_pred": logits[60:]})["rocauc"]
    for name in ("ogbn-proteins", None):
        score = task_of(truth, metric="roc_auc", ogb_name=name).score(logits.__getitem__)
        assert score.test() == pytest.approx(100 * theirs)


def test_a_users_arrays_say_which_task_they_are():
    classes = torch.arange(30) % 3
    several = targets("multi-label", classes)
    assert task_of(classes.numpy() - 1.5).kind == task_of(classes, metric="rmse").kind == "regression"
    for form in (several.bool(), several.long().numpy(), sp.csr_array(several.numpy()), several.tolist()):
        assert torch.equal(task_of(form).labels, several) and task_of(form).metric == "f1"
    for form in (classes.double(), torch.eye(3)[classes]):
        assert task_of(form).digest() == task_of(classes).digest()
    assert task_of(several).digest() != task_of(several, metric="rmse").digest()
    for labels, message in [
        (2 * several, "metric='rmse'"),
        (classes / 0, "infinite"),
        (["a"] * 30, "of numbers"),
        (torch.stack([classes / 2, classes * torch.nan], 1), "no value of target 2"),
    ]:
        with pytest.raises(InputError, match=message):
            task_of(labels)


@pytest.mark.parametrize("kind", KINDS)
def test_test_labels_choose_nothing_and_picked_rows_are_never_tested(kind):
    data = toy(kind)
    test = data.split.test
    other = replace(data, labels=data.labels.index_put((test,), 1 - data.labels[test]))
    first, second = (fit_probe(data.features, Task(one)) for one in (data, other))
    assert torch.equal(first.outputs(data.features), second.outputs(data.features))
    assert first.score.threshold == second.score.threshold and first.score.test() != second.score.test()
    seen = []
    model = dglgcl.SUBLIME(epochs=3, select_every=1)
    model.fit(data.graph, data.features, select=lambda now: seen.append(validation_score(now, data)) or seen[-1])
    scores = dglgcl.evaluate(model, data)
    assert scores["gcn"]["trained"]["valid"] == pytest.approx(abs(max(seen))) and "clustering" not in scores
    assert (max(seen) < 0) == (kind == "regression")
    for trained in (scores["gcn"]["trained"], scores["probe"]["trained"]):
        assert trained["test_r2"] > 0.6 if kind == "regression" else trained["test_macro_f1"] > 85
    moved = replace(data, split=random_split(data.labels, 1))
    for one in (moved, replace(moved, features=data.features + 1)):
        with pytest.raises(InputError, match="would now be test labels"):
            dglgcl.evaluate(model, one)


@pytest.mark.parametrize("kind", KINDS)
def test_a_collection_is_probed_and_fine_tuned(kind):
    graphs, classes = collection(150)
    data = Dataset("toys", graphs, None, targets(kind, classes))
    model = dglgcl.AutoGCL(hidden_dim=16, num_layers=2, steps=2).fit(graphs)
    assert list(dglgcl.evaluate(model, data)) == ["metric", "probe"]
    tuned, test = dglgcl.finetune(model, data, steps=40), Task(data).split.test
    if kind == "regression":
        error = metrics.root_mean_squared_error(data.labels[test], tuned.predict(graphs)[test])
        assert tuned.score_.test() == pytest.approx(error, rel=1e-3) and error < 45
    else:
        assert tuned.score_.test() > 80 and tuned.predict(graphs).shape == (150, 4)
    with pytest.raises(InputError, match="could leak"):
        dglgcl.finetune(model.fit(graphs, labels=classes), data)


@pytest.mark.parametrize(
    ("kind", "said", "shown"),
    [
        ("regression", "labels: regression, from ", ["RMSE on toy", "test R2", "Coloured by value"]),
        ("multi-label", "labels: multi-label, 4 labels", ["Micro-F1 (%)", "test macro-F1", "0: label 0, label 1<"]),
    ],
)
def test_the_commands(cli, kind, said, shown):
    np.save("y.npy", targets(kind, torch.arange(150) % 3))
    printed, error = cli("train autogcl toy.npz --labels y.npy --select valid --epochs 2 --out run")
    assert error is None and said in printed and "150 nodes have a label" in printed and shown[0] in printed
    assert cli("report run")[1] is None and all(text in Path("run/report.html").read_text("utf-8") for text in shown)
    assert "would now be test labels" in cli("evaluate run --split 1")[1]
    assert shown[0] in cli("finetune run toy.npz --labels y.npy --epochs 3 --out tuned")[0]
    predictions, tuned = np.load("tuned/predictions.npy"), json.loads(Path("tuned/metrics.json").read_text())
    assert 4000 < predictions.mean() < 6000 if kind == "regression" else predictions.shape == (150, 4)
    probe = json.loads(Path("run/metrics.json").read_text())["scores"]["probe"]
    assert tuned["scores"]["pretrained"].keys() == probe["trained"].keys() > {"valid", "test"}


def test_one_training_row_and_one_validation_row_are_enough(cli):
    Path("y.csv").write_text("id,target\n" + "".join(f"{n},{n**3}\n" for n in range(12)))
    np.save("edges.npy", np.load("toy.npz")["edges"])
    assert cli("train propagation edges.npy --labels y.csv --out run")[1] is None and cli("report run")[1] is None
    assert json.loads(Path("run/metrics.json").read_text())["scores"]["probe"]["trained"]["valid_r2"] is None


def test_types_are_counted_and_colour_a_map_without_labels():
    graph, x, classes = communities(size=30)
    set_node_types(graph, classes.clamp(max=1), ["user", "item"])
    set_relations(graph, (torch.arange(graph.num_edges()) < 5).long(), ["rated", "bought"])
    data, ids = Dataset("toy", graph, x), np.array([f"{'item' if n % 3 else 'user'}:{n}" for n in range(30)], object)
    said = describe_data(data)
    assert f"{graph.num_edges()} directed edges" in said and "item 20, user 10" in said and "bought 5" in said
    drawn = embedding_map(x, ids, data)
    assert [(drawn.legend[colour], text) for *_, colour, text in drawn.points[:2]] == [
        ("user", "0 (user)"),
        ("item", "1 (item)"),
    ]
    assert embedding_map(x, ids, replace(data, labels=classes)).points[2][3] == "2 (item): class 2"
