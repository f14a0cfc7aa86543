"""Scores as tables in words, for the terminal and the report."""

import math
from typing import Any

from dglgcl._utils.figures import ScoreTable

from .verdict import METRIC_NAMES

_METRICS = {key: name[0].upper() + name[1:] for key, name in METRIC_NAMES.items() if key != "rmse"}
_COLUMNS = {
    "valid": "validation",
    "test": "test",
    "test_micro_f1": "test micro-F1",
    "test_macro_f1": "test macro-F1",
    "test_mae": "test MAE",
    "test_r2": "test R2",
}
_GRAPHS = {
    "trained": "GCN on the learned graph",
    "untrained": "GCN on the untrained learner's graph",
    "given_graph": "GCN on the given graph",
    "knn_graph": "GCN on a plain kNN graph",
}
_CLASSIFIERS = {"trained": "Joint training", "labels_alone": "The same network on the labels alone"}
_TUNED = {"pretrained": "pre-trained", "scratch": "the same network from scratch"}
_EMBEDDINGS = {
    "trained": "trained encoder",
    "untrained": "untrained encoder",
    "training_free": "training-free baseline",
    "raw_features": "the four structural features",
    "popularity": "popularity",
    "svd": "truncated SVD",
    "link_score": "link score of `similar`",
    "degree": "the degree alone",
}


def _by_embedding(rows: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    return {prefix + _EMBEDDINGS[name]: row for name, row in rows.items()}


def _task_table(subject: str, metric: str, rows: dict[str, dict[str, Any]]) -> ScoreTable:
    shown = [key for key in _COLUMNS if all(key in row for row in rows.values())]
    columns = [_COLUMNS[key] for key in shown]
    rows = {name: {key: row[key] for key in shown} for name, row in rows.items()}
    if metric in _METRICS:
        return ScoreTable(f"{_METRICS[metric]} (%) on {subject}", columns, rows)
    # Errors are in the targets' own unit, which may be tiny.
    error = max(row["test"] for row in rows.values())
    return ScoreTable(f"RMSE on {subject}", columns, rows, 2 - math.floor(math.log10(error)) if 0 < error < 1 else 3)


def score_tables(data_name: str, scores: dict[str, Any]) -> list[ScoreTable]:
    by_labels = {_GRAPHS[name]: row for name, row in scores.get("gcn", {}).items()}
    by_labels |= {_CLASSIFIERS[name]: row for name, row in scores.get("classifier", {}).items()}
    for kind, words in (("probe", "Linear probe, "), ("svm", "10-fold SVM, ")):
        by_labels |= _by_embedding(scores.get(kind, {}), words)
    clustering, smoothness = _by_embedding(scores.get("clustering", {}), "k-means, "), scores.get("smoothness", {})
    tables = [
        _task_table(data_name, scores["metric"], by_labels),
        ScoreTable("Clustering (%)", ["accuracy", "NMI", "F1", "ARI"], clustering),
        ScoreTable("Smoothness (MAD)", ["neighbours", "remote", "gap", "ratio"], _by_embedding(smoothness), 3),
    ]
    return [table for table in tables if table.rows]


def link_tables(scores: dict[str, Any]) -> list[ScoreTable]:
    rows = {name: {"valid": row["valid"]["auc"], **row["test"]} for name, row in scores.items()}
    columns = ["validation AUC", "test AUC", "AP", "recall@10", "MRR"][: len(rows["trained"])]
    return [ScoreTable("Link prediction (%)", columns, _by_embedding(rows))]


def ranking_tables(correlations: dict[str, dict[str, float]]) -> list[ScoreTable]:
    return [ScoreTable("Spearman, held-out graphs", list(correlations["trained"]), _by_embedding(correlations), 3)]


def tuning_tables(subject: str, metric: str, scores: dict[str, dict[str, Any]]) -> list[ScoreTable]:
    return [_task_table(subject, metric, {_TUNED[name]: row for name, row in scores.items()})]
