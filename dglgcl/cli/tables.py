"""What the commands print."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..data import Dataset
from ..methods.sublime import SUBLIME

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
}


def describe_data(dataset: Dataset) -> str:
    sizes = f"{dataset.name}: {' x '.join(f'{size:,}' for size in dataset.features.shape)} features"
    if dataset.graph is None:
        return f"{sizes}, no graph"
    edges = f"{dataset.graph.num_edges() // 2:,} undirected edges from {dataset.edge_rows:,} rows"
    return f"{sizes}, {edges} (symmetrised, repeats merged, loops dropped)"


def describe_training(model: SUBLIME, seconds: float) -> str:
    s = model.settings_
    batches = f"sampled batches of {s.batch_size:,}" if s.batch_size else "the full graph"
    text = f"SUBLIME {s.mode}, {s.learner} learner: {s.epochs} epochs on {batches} in {seconds:.1f} s on {model.device}"
    return text if model.selected_epoch_ is None else f"{text}; validation labels picked epoch {model.selected_epoch_}"


def _table(title: str, columns: list[str], rows: dict[str, dict[str, float]]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD, show_edge=False)
    for column in columns:
        table.add_column(column, justify="right")
    for name, scores in rows.items():
        table.add_row(name, *(f"{score:.1f}" for score in scores.values()))
    return table


def print_scores(data_name: str, scores: dict[str, Any]) -> None:
    classification = {_GRAPHS[name]: row for name, row in scores["gcn"].items()}
    classification |= {f"Linear probe, {_EMBEDDINGS[name]}": row for name, row in scores["probe"].items()}
    clustering = {f"k-means, {_EMBEDDINGS[name]}": row for name, row in scores["clustering"].items()}
    console = Console(markup=False, highlight=False, emoji=False)
    title = f"{_METRICS[scores['metric']]} (%) on {data_name}"
    console.print("", _table(title, ["validation", "test"], classification))
    console.print("", _table("Clustering (%)", ["accuracy", "NMI", "F1", "ARI"], clustering))
