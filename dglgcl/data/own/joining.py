"""Putting features, labels and a split from other files on a data set's nodes."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dglgcl._graph import edges_of
from dglgcl._inputs import as_node_ids, as_text, numbered, places
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import assemble, graph_arrays
from dglgcl.data.dataset import UNLABELLED, Dataset, Split

from .options import ReadOptions


class NodeRows(NamedTuple):
    """A file's values, with the id of each row or else in the order of the nodes."""

    path: Path
    options: ReadOptions
    ids: pa.Array | None
    values: Any
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Of the table's columns that the values are from."""
    labels: pa.Array | None = None
    """From a column of a feature table."""

    @property
    def size(self) -> int:
        return self.values.shape[0] if sp.issparse(self.values) else len(self.values)


def _rows_in_order(dataset: Dataset, rows: NodeRows) -> NDArray[Any]:
    """Without ids, the rows follow the nodes' sorted ids, or row i belongs to the node whose id is i."""
    ids, size, first = dataset.node_ids, dataset.num_rows, rows.options.first_id
    if ids is not None and ids.dtype == object and dataset.graph is not None:
        cause = f"it has no ids, and the nodes of {dataset.name} have names, so its rows cannot be matched"
        raise rows.options.ask(rows.path, f"{cause}; an npz needs an array `ids`, and a table a column", "id=NAME")
    if rows.size == size and (first is None or ids is None):
        return np.arange(size)
    if ids is not None and ids.dtype != object:
        if first is None and 0 < ids.min() <= ids.max() < rows.size:
            cause = "it has no ids, and its first row may be node 0's or node 1's"
            raise rows.options.ask(rows.path, cause, "first_id=0", "first_id=1")
        found = ids - (int(ids.min() > 0) if first is None else first)
        if 0 <= found.min() <= found.max() < rows.size:
            return found
    raise InputError(f"{rows.path} has {rows.size:,} rows and no ids; {dataset.name} has {size:,} {dataset.row_kind}")


def _with_nodes(dataset: Dataset, more: pa.Array) -> Dataset:
    """New ids become isolated nodes, in their sorted places."""
    ids, place = numbered(pa.chunked_array([dataset.id_texts(), more]))
    if len(ids) == dataset.num_rows:
        return dataset
    moved, graph, labels = torch.from_numpy(place[: dataset.num_rows]).long(), dataset.graph, dataset.labels
    if graph is not None:
        ends = torch.stack(edges_of(graph))
        once = ends[0] < ends[1]
        weights = graph.edata["w"][once].numpy() if "w" in graph.edata else None
        graph = assemble("", graph_arrays(moved[ends[:, once]].numpy(), len(ids), weights), 0).graph
    if labels is not None:
        labels = torch.full((len(ids),), UNLABELLED).index_copy_(0, moved, labels)
    split = dataset.split and Split(*(moved[part] for part in dataset.split))
    note = f"{len(ids) - dataset.num_rows:,} of the nodes have features and no edges"
    changes: dict[str, Any] = {"graph": graph, "labels": labels, "split": split, "node_ids": as_node_ids(ids)}
    return replace(dataset, features=np.empty((len(ids), 0)), notes=(*dataset.notes, note), **changes)


def with_features(dataset: Dataset, rows: NodeRows) -> Dataset:
    dataset, values = replace(dataset, notes=dataset.notes + rows.notes, feature_names=rows.names), rows.values
    if dataset.is_collection:
        if rows.ids is not None:
            raise rows.options.ask(rows.path, "the features of a collection go by the order of its nodes", "id=none")
        return replace(dataset, features=values)
    if rows.ids is None:
        if len(found := _rows_in_order(dataset, rows)) < rows.size and dataset.node_ids is not None:
            dataset = _with_nodes(dataset, as_text(np.arange(rows.size) + dataset.node_ids[0] - found[0]))
        return replace(dataset, features=values)
    names = dataset.id_texts()
    absent = np.flatnonzero(places(names, rows.ids) < 0)
    if len(absent) and (rows.options.missing != "zero" or len(absent) == len(names)):
        cause = f"it has no row for {len(absent):,} of the nodes, such as {names[absent[0]].as_py()!r} (007 is not 7)"
        raise rows.options.ask(rows.path, cause, "id=NAME" if len(absent) == len(names) else "missing=zero")
    dataset = _with_nodes(dataset, rows.ids)
    found = places(dataset.id_texts(), rows.ids)
    if not np.array_equal(found, np.arange(rows.size)):
        values = (sp.diags_array(1.0 * (found >= 0)) @ values.tocsr()[found]) if sp.issparse(values) else values[found]
        if not sp.issparse(values):
            values[found < 0] = 0
    return replace(dataset, features=values)


def for_each_node(dataset: Dataset, rows: NodeRows) -> tuple[pa.Array, Dataset]:
    """Null for a node without a row. A row without a node changes no graph, because training reads no labels."""
    dataset = replace(dataset, notes=dataset.notes + rows.notes)
    if rows.ids is None:
        return rows.values.take(_rows_in_order(dataset, rows)), dataset
    names = dataset.id_texts()
    found = places(names, rows.ids)
    if unmatched := rows.size - int((found >= 0).sum()):
        own, theirs = as_node_ids(names), as_node_ids(rows.ids)
        shifted = unmatched == 1 and own.dtype == theirs.dtype != object and own.max() != theirs.max()
        if shifted and {own.min(), theirs.min()} == {0, 1}:
            raise InputError(f"{rows.path}: its ids count from {theirs.min()}, and the nodes' from {own.min()}")
        example = rows.ids[int((places(rows.ids, names) < 0).argmax())].as_py()
        if unmatched == rows.size:
            raise rows.options.ask(rows.path, f"no id, such as {example!r}, is a node", "id=NAME")
        note = f"{rows.path.name}: {unmatched:,} of the ids, such as {example!r}, are no nodes and are left out"
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return rows.values.take(pa.array(found, mask=found < 0)), dataset
