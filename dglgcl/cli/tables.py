"""What the commands print."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..data import Dataset
from ..methods.base import Method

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


def describe_data(dataset: Dataset) -> str:
    if dataset.graph is None and dataset.features is None:
        return f"No DATA: pre-training on {dataset.name}"
    if dataset.graph is not None and dataset.is_collection:
        empty = int((dataset.graph.batch_num_nodes() == 0).sum())
        graphs = f"{dataset.num_rows:,} graphs" + (f", of which {empty:,} are empty or unreadable" if empty else "")
        sizes = f"{dataset.name}: {graphs}, {dataset.graph.num_nodes():,} nodes"
    elif dataset.features is None:
        sizes = f"{dataset.name}: {dataset.num_rows:,} nodes without features, which get structural ones"
    else:
        sizes = f"{dataset.name}: {' x '.join(f'{size:,}' for size in dataset.features.shape)} features"
    if dataset.graph is None:
        return f"{sizes}, no graph"
    edges = f"{dataset.graph.num_edges() // 2:,} undirected edges from {dataset.edge_rows:,} rows"
    return f"{sizes}, {edges} (symmetrised, repeats merged, loops dropped)"


def describe_training(model: Method[Any], seconds: float) -> str:
    s = model.settings_
    batches = f"sampled batches of {s.batch_size:,}" if s.batch_size else "the full graph"
    text = f"{model.describe()}: {s.epochs} epochs on {batches} in {seconds:.1f} s on {model.device}"
    return text if model.selected_epoch_ is None else f"{text}; validation labels picked epoch {model.selected_epoch_}"


def _print_table(title: str, columns: list[str], rows: dict[str, dict[str, Any]], digits: int = 1) -> None:
    table = Table(title, box=box.SIMPLE_HEAD, show_edge=False)
    for column in columns:
        table.add_column(column, justify="right")
    for name, scores in rows.items():
        table.add_row(name, *("-" if score is None else f"{score:.{digits}f}" for score in scores.values()))
    Console(markup=False, highlight=False, emoji=False).print("", table)


def print_scores(data_name: str, scores: dict[str, Any]) -> None:
    classification = {_GRAPHS[name]: row for name, row in scores.get("gcn", {}).items()}
    classification |= {_CLASSIFIERS[name]: row for name, row in scores.get("classifier", {}).items()}
    for kind, words in (("probe", "Linear probe"), ("svm", "10-fold SVM")):
        classification |= {f"{words}, {_EMBEDDINGS[name]}": row for name, row in scores.get(kind, {}).items()}
    _print_table(f"{_METRICS[scores['metric']]} (%) on {data_name}", ["validation", "test"], classification)
    if rows := {f"k-means, {_EMBEDDINGS[name]}": row for name, row in scores.get("clustering", {}).items()}:
        _print_table("Clustering (%)", ["accuracy", "NMI", "F1", "ARI"], rows)
    if rows := {_EMBEDDINGS[name]: row for name, row in scores.get("smoothness", {}).items()}:
        _print_table("Smoothness (MAD)", ["neighbours", "remote", "gap", "ratio"], rows, digits=3)


def print_link_scores(scores: dict[str, Any]) -> None:
    rows = {_EMBEDDINGS[name]: {"valid": row["valid"]["auc"], **row["test"]} for name, row in scores.items()}
    _print_table("Link prediction (%)", ["validation AUC", "test AUC", "test AP"], rows)


def print_ranking(correlations: dict[str, dict[str, float]]) -> None:
    rows = {_EMBEDDINGS[name]: row for name, row in correlations.items()}
    _print_table("Spearman, held-out graphs", list(correlations["trained"]), rows, digits=3)


def print_tuning(subject: str, metric: str, scores: dict[str, dict[str, float]]) -> None:
    title, digits = (f"{_METRICS[metric]} (%)", 1) if metric in _METRICS else (metric.upper(), 3)
    _print_table(f"{title} on {subject}", ["validation", "test"], {_TUNED[n]: row for n, row in scores.items()}, digits)
