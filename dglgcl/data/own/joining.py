"""Putting features, labels and a split from other files on a data set's nodes."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dglgcl._graph import dgl, edges_of, node_types_of, relations_of
from dglgcl._inputs import as_node_ids, as_table, as_text, numbered, packed, places, repeated, with_type, without_type
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import assemble, graph_arrays, node_type_arrays, relation_arrays, types_by_prefix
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
    asked_for: tuple[str, ...] = ()
    """The columns that options name, and that this file has."""

    @property
    def size(self) -> int:
        return self.values.shape[0] if sp.issparse(self.values) else len(self.values)


def _with_types(dataset: Dataset, rows: NodeRows) -> NodeRows:
    """With ids as the graph has them. A bare one is taken if only one type has it."""
    kinds, options = dataset.node_types, rows.options
    if options.type and options.type not in options.node_types:
        raise InputError(
            f"there is no node type {options.type!r}; there are: {', '.join(options.node_types) or 'none'}"
        )
    if kinds is None or (rows.ids is None and not options.type):
        return rows
    names = dataset.id_texts()
    if rows.ids is None:
        if len(own := names.filter(kinds == options.type)) != rows.size:
            raise InputError(f"{rows.path} has {rows.size:,} rows and no ids, for {len(own):,} nodes of that type")
        return rows._replace(ids=own)
    if options.type or (places(rows.ids, names) >= 0).any():
        return rows._replace(ids=with_type(options.type, rows.ids)) if options.type else rows
    bare = without_type(kinds, names)
    found, shared = places(rows.ids, bare), places(rows.ids, bare.filter(repeated(bare))) >= 0
    if shared.any():
        cause = f"more than one type has the id {rows.ids.filter(shared)[0].as_py()!r}, and there is no column `type`"
        raise options.ask(rows.path, cause, *(f"type={kind}" for kind in options.node_types[:4]))
    return rows._replace(ids=pc.coalesce(names.take(pa.array(found, mask=found < 0)), rows.ids))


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


def _grown(graph: dgl.DGLGraph, moved: torch.Tensor, ids: pa.Array) -> dgl.DGLGraph:
    ends, relations, kinds = moved[torch.stack(edges_of(graph))], relations_of(graph), node_types_of(graph)
    weights = graph.edata["w"].numpy() if "w" in graph.edata else None
    if relations:
        arrays = relation_arrays(ends.numpy(), len(ids), weights, relations[0].numpy(), relations[1])
    else:
        once = (ends[0] < ends[1]).numpy()
        arrays = graph_arrays(ends.numpy()[:, once], len(ids), None if weights is None else weights[once])
    if kinds:
        arrays |= node_type_arrays(types_by_prefix(ids, kinds[1]), kinds[1])
    return assemble("", arrays | packed("node_names", ids), 0).graph


def _with_nodes(dataset: Dataset, more: pa.Array) -> Dataset:
    """New ids become isolated nodes, in their sorted places."""
    ids, place = numbered(pa.chunked_array([dataset.id_texts(), more]))
    if len(ids) == dataset.num_rows:
        return dataset
    moved, labels = torch.from_numpy(place[: dataset.num_rows]).long(), dataset.labels
    if labels is not None:
        unknown = torch.nan if labels.is_floating_point() else UNLABELLED
        labels = labels.new_full((len(ids), *labels.shape[1:]), unknown).index_copy_(0, moved, labels)
    graph = None if dataset.graph is None else _grown(dataset.graph, moved, ids)
    split = dataset.split and Split(*(moved[part] for part in dataset.split))
    note = f"{len(ids) - dataset.num_rows:,} of the nodes have features and no edges"
    changes: dict[str, Any] = {"graph": graph, "labels": labels, "split": split, "node_ids": as_node_ids(ids)}
    return replace(dataset, features=np.empty((len(ids), 0)), notes=(*dataset.notes, note), **changes)


def _check_covered(dataset: Dataset, files: list[NodeRows]) -> None:
    """A node without a row is more often a mistake in the ids than meant, unless its whole type has none."""
    names, kinds, rows = dataset.id_texts(), dataset.node_types, files[0]
    covered = np.any([places(names, one.ids) >= 0 for one in files], 0)
    absent = ~covered if kinds is None or not covered.any() else ~covered & np.isin(kinds, list({*kinds[covered]}))
    if absent.any() and (rows.options.missing != "zero" or absent.all()):
        example = names.filter(absent)[0].as_py()
        cause = f"it has no row for {absent.sum():,} of the nodes, such as {example!r} (007 is not 7)"
        raise rows.options.ask(rows.path, cause, "id=NAME" if absent.all() else "missing=zero")


def _aligned(rows: NodeRows, found: NDArray[Any], as_columns: bool) -> Any:
    """A node without a row gets zeros or, in a table, empty cells."""
    values = rows.values
    if as_columns and not isinstance(values, pa.Table):
        has_header = rows.names and len(set(rows.names)) == len(rows.names)
        values = pa.table(list(values.T), rows.names) if has_header else as_table(values)
    if np.array_equal(found, np.arange(rows.size)):
        return values
    if isinstance(values, pa.Table):
        return values.take(pa.array(found, mask=found < 0))
    if sp.issparse(values):
        return sp.diags_array(1.0 * (found >= 0)) @ values.tocsr()[found]
    (values := values[found])[found < 0] = 0
    return values


def _owner(dataset: Dataset, rows: NodeRows, found: NDArray[Any]) -> str:
    """The rows' type if they have one, as it outlasts a file's name."""
    kinds = set() if (types := dataset.node_types) is None else {*types[found >= 0]}
    return kinds.pop() if len(kinds) == 1 else rows.path.name.partition(".")[0]


def with_features(dataset: Dataset, files: list[NodeRows]) -> Dataset:
    """Several files give one table, where each column's name starts with its owner's."""
    if len(files) > 1 and (absent := files[0].options.named_columns.difference(*(one.asked_for for one in files))):
        raise InputError(f"no file of features has a column {min(absent)!r}")
    files = [_with_types(dataset, rows) for rows in files]
    dataset = replace(dataset, notes=sum((rows.notes for rows in files), dataset.notes), feature_names=files[0].names)
    if dataset.is_collection and (len(files) > 1 or files[0].ids is not None or isinstance(files[0].values, pa.Table)):
        cause = "the features of a collection are numbers, in the order of its nodes"
        raise files[0].options.ask(files[0].path, cause, "id=none", "text=none")
    if bare := [rows for rows in files if rows.ids is None]:
        if len(files) > 1:
            raise bare[0].options.ask(bare[0].path, "beside other files of features it needs ids", "id=NAME")
        (rows,) = bare
        found = np.arange(rows.size) if dataset.is_collection else _rows_in_order(dataset, rows)
        if len(found) < rows.size and dataset.node_ids is not None:
            dataset = _with_nodes(dataset, as_text(np.arange(rows.size) + dataset.node_ids[0] - found[0]))
        return replace(dataset, features=rows.values)
    _check_covered(dataset, files)
    dataset = _with_nodes(dataset, pa.concat_arrays([rows.ids for rows in files]))
    row_of = [places(dataset.id_texts(), rows.ids) for rows in files]
    some_types = dataset.node_types is not None and row_of[0].min() < 0 and not sp.issparse(files[0].values)
    parts = [_aligned(rows, at, len(files) > 1 or some_types) for rows, at in zip(files, row_of, strict=True)]
    if len(files) == 1:
        return replace(dataset, features=parts[0])
    owners = [_owner(dataset, rows, at) for rows, at in zip(files, row_of, strict=True)]
    fields = [
        field.with_name(f"{owner}: {field.name}")
        for owner, part in zip(owners, parts, strict=True)
        for field in part.schema
    ]
    table = pa.Table.from_arrays([column for part in parts for column in part.columns], schema=pa.schema(fields))
    table = as_table(table)  # It numbers a name that is repeated.
    return replace(dataset, features=table, feature_names=tuple(table.column_names))


def for_each_node(dataset: Dataset, rows: NodeRows) -> tuple[pa.Array, Dataset]:
    """Null for a node without a row. A row without a node changes no graph, because training reads no labels."""
    dataset, rows = replace(dataset, notes=dataset.notes + rows.notes), _with_types(dataset, rows)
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
