"""What a run says about its data and its training."""

from typing import Any

from dglgcl.data import Dataset
from dglgcl.methods.base import Method


def describe_data(dataset: Dataset) -> str:
    return "\n  ".join([_sizes(dataset), *dataset.notes, *_labels(dataset)])


def _labels(dataset: Dataset) -> list[str]:
    if dataset.labels is None:
        return []
    if dataset.has_properties:
        return [f"labels: {dataset.labels.shape[1]} properties of each graph, scored by {dataset.metric}"]
    classes, without = dataset.labels[dataset.labels >= 0].unique(), int((dataset.labels < 0).sum())
    names = [repr(dataset.class_names[one]) if dataset.class_names else str(one) for one in classes[:8].tolist()]
    listed = ", ".join(names) + ", ..." * (len(classes) > 8)
    counts = f"{dataset.num_rows - without:,} {dataset.row_kind} have a label, and {without:,} have none"
    return [f"labels: classification, {len(classes):,} classes ({listed}); {counts}"]


def _sizes(dataset: Dataset) -> str:
    if dataset.graph is None and dataset.features is None:
        return f"No DATA: pre-training on {dataset.name}"
    if dataset.graph is not None and dataset.is_collection:
        empty = int((dataset.graph.batch_num_nodes() == 0).sum())
        graphs = f"{dataset.num_rows:,} graphs" + (f", of which {empty:,} are empty or unreadable" if empty else "")
        sizes = f"{dataset.name}: {graphs}, {dataset.graph.num_nodes():,} nodes"
    elif dataset.features is None:
        sizes = f"{dataset.name}: {dataset.num_rows:,} nodes without features, which get them from the graph"
    else:
        sizes = f"{dataset.name}: {' x '.join(f'{size:,}' for size in dataset.features.shape)} features"
    if dataset.graph is None:
        return f"{sizes}, no graph"
    edges = f"{dataset.graph.num_edges() // 2:,} undirected edges from {dataset.edge_rows:,} rows"
    return f"{sizes}, {edges} (symmetrised, repeats merged, loops dropped)"


def describe_training(model: Method[Any], seconds: float) -> str:
    s = model.settings_
    if not s.epochs:
        return f"{model.describe()}: no training; fitted in {seconds:.1f} s on {model.device}"
    batches = f"sampled batches of {s.batch_size:,}" if s.batch_size else "the full graph"
    text = f"{model.describe()}: {s.epochs} epochs on {batches} in {seconds:.1f} s on {model.device}"
    if (count := model.history_.ranks) > 1:
        text += f", with {count} ranks"
    return text if model.selected_epoch_ is None else f"{text}; validation labels picked epoch {model.selected_epoch_}"
