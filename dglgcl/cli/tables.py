"""What the commands print."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..data import Dataset
from ..methods.base import Method

_METRICS = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC"}
_GRAPHS = {
    "trained": "GCN on the learned graph",
    "untrained": "GCN on the untrained learner's graph",
    "given_graph": "GCN on the given graph",
    "knn_graph": "GCN on a plain kNN graph",
}
_EMBEDDINGS = {
    "trained": "trained encoder",
    "untrained": "untrained encoder",
    "training_free": "training-free baseline",
    "raw_features": "the four structural features",
}


def describe_data(dataset: Dataset) -> str:
    if dataset.features is None:
        sizes = f"{dataset.name}: {dataset.num_nodes:,} nodes without features, which get structural ones"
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
    classification |= {f"Linear probe, {_EMBEDDINGS[name]}": row for name, row in scores["probe"].items()}
    clustering = {f"k-means, {_EMBEDDINGS[name]}": row for name, row in scores["clustering"].items()}
    _print_table(f"{_METRICS[scores['metric']]} (%) on {data_name}", ["validation", "test"], classification)
    _print_table("Clustering (%)", ["accuracy", "NMI", "F1", "ARI"], clustering)
    if rows := {_EMBEDDINGS[name]: row for name, row in scores.get("smoothness", {}).items()}:
        _print_table("Smoothness (MAD)", ["neighbours", "remote", "gap", "ratio"], rows, digits=3)


def print_link_scores(scores: dict[str, Any]) -> None:
    rows = {_EMBEDDINGS[name]: {"valid": row["valid"]["auc"], **row["test"]} for name, row in scores.items()}
    _print_table("Link prediction (%)", ["validation AUC", "test AUC", "test AP"], rows)
