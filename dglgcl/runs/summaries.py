"""What a run says about its data and its training."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dglgcl._graph import node_types_of, relations_of
from dglgcl.data import Dataset
from dglgcl.data.targets import has_label, kind_of
from dglgcl.methods.base import Method


def describe_data(dataset: Dataset) -> str:
    return "\n  ".join([_sizes(dataset), *_types(dataset), *dataset.notes, *_labels(dataset)])


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)


def _labels(dataset: Dataset) -> list[str]:
    if (labels := dataset.labels) is None:
        return []
    known, kind, names = has_label(labels), kind_of(labels, dataset.metric), dataset.class_names
    shown = labels[known].unique().tolist() if kind == "classes" else range(labels.shape[1])
    listed, count = _some([repr(names[one]) if names else str(one) for one in shown[:9]]), int(known.sum())
    if kind == "classes":
        task = f"classification, {len(shown):,} classes ({listed})"
    elif kind == "multi-label":
        task = f"multi-label, {len(shown):,} labels ({listed}), {float(labels.nansum()) / max(1, count):.1f} a row"
    else:
        values = labels[~labels.isnan()]
        task = "regression" + f" of {len(shown):,} targets ({listed})" * (len(shown) > 1)
        task += f", from {values.min():.6g} to {values.max():.6g}" if count else ""
    return [f"labels: {task}; {count:,} {dataset.row_kind} have a label, and {len(labels) - count:,} have none"]


def type_counts(dataset: Dataset) -> dict[str, dict[str, int]]:
    """Under "node types" and "relations", where the graph has them: each name's count, the commonest first."""
    found, counts = {"node types": node_types_of(dataset.graph), "relations": relations_of(dataset.graph)}, {}
    for what, typed in found.items():
        if typed:
            sizes = zip(typed[1], typed[0].bincount(minlength=len(typed[1])).tolist(), strict=True)
            counts[what] = dict(sorted(sizes, key=lambda pair: -pair[1]))
    return counts


def _types(dataset: Dataset) -> list[str]:
    return [
        f"{what} ({len(counts):,}): {_some([f'{name} {count:,}' for name, count in counts.items()])}"
        for what, counts in type_counts(dataset).items()
    ]


def _sizes(dataset: Dataset) -> str:
    if dataset.graph is None and dataset.features is None:
        return f"No DATA: pre-training on {dataset.name}"
    if dataset.graph is not None and dataset.is_collection:
        empty = int((dataset.graph.batch_num_nodes() == 0).sum())
        graphs = f"{dataset.num_rows:,} graphs" + (f", of which {empty:,} are empty or unreadable" if empty else "")
        sizes = f"{dataset.name}: {graphs}, {dataset.graph.num_nodes():,} nodes"
    elif dataset.features is None:
        sizes = f"{dataset.name}: {dataset.num_rows:,} nodes without features, which get them from the graph"
    elif isinstance(dataset.features, pa.Table):
        columns = dataset.features.num_columns
        sizes = f"{dataset.name}: {dataset.num_rows:,} nodes with {columns:,} column{'s' * (columns != 1)} for features"
    else:
        sizes = f"{dataset.name}: {' x '.join(f'{size:,}' for size in dataset.features.shape)} features"
    if dataset.graph is None:
        return f"{sizes}, no graph"
    if relations_of(dataset.graph):
        return f"{sizes}, {dataset.graph.num_edges():,} directed edges from {dataset.edge_rows:,} rows"
    edges = f"{dataset.graph.num_edges() // 2:,} undirected edges from {dataset.edge_rows:,} rows"
    return f"{sizes}, {edges} (symmetrised, repeats merged, loops dropped)"


def describe_training(model: Method[Any], seconds: float) -> str:
    s = model.settings_
    if not s.epochs:
        return f"{model.describe()}: no training; fitted in {seconds:.1f} s on {model.device}"
    batches = f"sampled batches of {s.batch_size:,}" if s.batch_size else "the full graph"
    length = f"{s.epochs} epochs"
    if model.history_.stopped_early or model.history_.is_warm:
        how = "stopped early after" if model.history_.stopped_early else "a warm start of"
        length = f"{how} {len(model.history_.losses):,} steps"
    text = f"{model.describe()}: {length} on {batches} in {seconds:.1f} s on {model.device}"
    if (count := model.history_.ranks) > 1:
        text += f", with {count} ranks"
    return text if model.selected_epoch_ is None else f"{text}; validation labels picked epoch {model.selected_epoch_}"
