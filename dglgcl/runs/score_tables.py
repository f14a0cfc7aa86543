"""Scores as tables in words, for the terminal and the report."""

from typing import Any

from dglgcl._utils.figures import ScoreTable

_METRICS = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC", "ap": "Average precision"}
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
    "degree": "the degree alone",
}


def _by_embedding(rows: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    return {prefix + _EMBEDDINGS[name]: row for name, row in rows.items()}


def score_tables(data_name: str, scores: dict[str, Any]) -> list[ScoreTable]:
    classification = {_GRAPHS[name]: row for name, row in scores.get("gcn", {}).items()}
    classification |= {_CLASSIFIERS[name]: row for name, row in scores.get("classifier", {}).items()}
    for kind, words in (("probe", "Linear probe, "), ("svm", "10-fold SVM, ")):
        classification |= _by_embedding(scores.get(kind, {}), words)
    clustering, smoothness = _by_embedding(scores.get("clustering", {}), "k-means, "), scores.get("smoothness", {})
    tables = [
        ScoreTable(f"{_METRICS[scores['metric']]} (%) on {data_name}", ["validation", "test"], classification),
        ScoreTable("Clustering (%)", ["accuracy", "NMI", "F1", "ARI"], clustering),
        ScoreTable("Smoothness (MAD)", ["neighbours", "remote", "gap", "ratio"], _by_embedding(smoothness), 3),
    ]
    return [table for table in tables if table.rows]


def link_tables(scores: dict[str, Any]) -> list[ScoreTable]:
    rows = {name: {"valid": row["valid"]["auc"], **row["test"]} for name, row in scores.items()}
    return [ScoreTable("Link prediction (%)", ["validation AUC", "test AUC", "test AP"], _by_embedding(rows))]


def ranking_tables(correlations: dict[str, dict[str, float]]) -> list[ScoreTable]:
    return [ScoreTable("Spearman, held-out graphs", list(correlations["trained"]), _by_embedding(correlations), 3)]


def tuning_tables(subject: str, metric: str, scores: dict[str, dict[str, float]]) -> list[ScoreTable]:
    title, digits = (f"{_METRICS[metric]} (%)", 1) if metric in _METRICS else (metric.upper(), 3)
    rows = {_TUNED[name]: row for name, row in scores.items()}
    return [ScoreTable(f"{title} on {subject}", ["validation", "test"], rows, digits)]
