import dataclasses

import pytest
import sklearn.linear_model
import sklearn.metrics
import torch

from dglgcl import SUBLIME, InputError, evaluate
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._graph.operators import gcn_operator
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.evaluation import Classifier, Task, gcn_score, validation_score
from dglgcl.evaluation.clustering import compare_clusters
from dglgcl.evaluation.probe import LogisticRegression
from dglgcl_kernels import SparseMatrix
from tests.support import communities, randn


def toy(**options):
    graph, x, labels = communities(size=300, **options)
    return Dataset("toy", graph, x, labels, random_split(labels, 0))


@pytest.mark.parametrize("strength", [0.1, 100])
def test_the_probe_reaches_scikit_learns_optimum_on_ill_conditioned_data(strength):
    _, x, labels = communities(size=400, noise=2)
    x = torch.nn.functional.normalize(x * torch.logspace(0, -2, 12) + 3)
    weight, bias = LogisticRegression(x, labels, 3).fit(strength)
    truth = sklearn.linear_model.LogisticRegression(C=strength, tol=1e-10, max_iter=10_000).fit(x.double(), labels)
    assert abs((x @ weight + bias).softmax(1).numpy() - truth.predict_proba(x.double())).max() < 2e-3


def test_clustering_scores_use_the_best_matching():
    labels, clusters, matched = [0, 0, 0, 1, 1, 2, 2, 2], [2, 2, 0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 1, 2, 2, 0]
    scores = compare_clusters(labels, clusters)
    assert scores["accuracy"] == 75
    assert scores["f1"] == pytest.approx(100 * sklearn.metrics.f1_score(labels, matched, average="macro"))
    assert compare_clusters(labels, [5, 5, 5, 3, 3, 4, 4, 4]) == pytest.approx(dict.fromkeys(scores, 100))


@pytest.mark.parametrize("settings", [{}, {"batch_size": 12}, {"batch_size": 12, "num_layers": 3, "edge_drop": 0.1}])
def test_the_gcn_scores_the_graph(settings):
    data, classifier = toy(noise=3), Classifier(**settings)
    graphs = gcn_operator(to_adjacency(data.graph)), SparseMatrix.identity(300)
    with_edges, without = (gcn_score(g, data.features, Task(data), classifier, 0).test() for g in graphs)
    assert with_edges > without + 10


def test_test_labels_choose_nothing():
    data = toy(noise=2)
    scrambled = data.labels.clone()
    scrambled[data.split.test] = scrambled[data.split.test.roll(1)]
    results = []
    for version in (data, dataclasses.replace(data, labels=scrambled)):
        model = SUBLIME(epochs=3).fit(data.graph, data.features, select=lambda m, v=version: validation_score(m, v))
        results.append((model.selected_epoch_, evaluate(model, version)))
    (epoch, clean), (other_epoch, other) = results
    assert epoch == other_epoch and list(clean["gcn"]) == ["trained", "untrained", "given_graph"]
    for kind in ("gcn", "probe"):
        for subject, scores in clean[kind].items():
            assert (
                scores["valid"] == other[kind][subject]["valid"] and scores["test"] > other[kind][subject]["test"] + 20
            )


@pytest.mark.parametrize("changes", [{"ogb_name": "ogbn-arxiv"}, {"metric": "roc_auc"}, {}])
def test_metrics_skip_unlabelled_nodes(changes):
    data, logits = toy(classes=2), randn(300, 2)
    data.labels[:100] = -1
    task = Task(dataclasses.replace(data, **changes))
    nodes = data.split.test[data.split.test >= 100]
    expected = sklearn.metrics.accuracy_score(data.labels[nodes], logits[nodes].argmax(1))
    if "metric" in changes:
        expected = sklearn.metrics.roc_auc_score(data.labels[nodes], logits[nodes].softmax(1)[:, 1])
    assert task.score(logits.__getitem__).test() == pytest.approx(100 * expected)


def test_a_split_without_labels_is_refused():
    data = toy()
    data.labels[data.split.valid] = -1
    with pytest.raises(InputError, match="valid split"):
        Task(data)
