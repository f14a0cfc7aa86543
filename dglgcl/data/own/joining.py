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

from ...errors import InputError
from ...graphs import edges_of
from ..dataset import UNLABELLED, Dataset, Split, assemble, graph_arrays, random_split
from ..naming import as_node_ids, as_text, match_key, numbered, places
from . import words
from .options import ReadOptions


class NodeRows(NamedTuple):
    """A file's values, with the id of each row or else in the order of the nodes."""

    path: Path
    options: ReadOptions
    ids: pa.Array | None
    values: Any
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    labels: pa.Array | None = None
    """From a column of a feature table."""

    @property
    def size(self) -> int:
        return self.values.shape[0] if sp.issparse(self.values) else len(self.values)


def names_of(dataset: Dataset) -> pa.Array:
    return as_text(np.arange(dataset.num_rows) if dataset.node_ids is None else dataset.node_ids)


def _rows_in_order(dataset: Dataset, rows: NodeRows) -> NDArray[Any]:
    """Without ids, the rows follow the nodes' sorted ids, or row i belongs to the node whose id is i."""
    ids, size = dataset.node_ids, dataset.num_rows
    if ids is not None and ids.dtype == object and dataset.graph is not None:
        raise InputError(
            f"{rows.path} has no ids, and the nodes of {dataset.name} have names, so its rows cannot be matched; "
            f"give a table with a column of ids (see {rows.options.flag('id=NAME')}), or an npz with an array `ids`"
        )
    first = rows.options.first_id
    if rows.size == size and (first is None or ids is None):
        return np.arange(size)
    if (
        ids is not None
        and ids.dtype != object
        and 0 <= ids.min() - (first or 0) <= ids.max() - (first or 0) < rows.size
    ):
        if first is None and ids.min() > 0:
            flag = rows.options.flag("first_id=0", "first_id=1")
            raise InputError(f"{rows.path} has no ids, and its first row may be node 0's or node 1's; add {flag}")
        return ids - (first or 0)
    if first is None and ids is not None and ids.dtype != object and 0 < ids.min() <= ids.max() == rows.size:
        return ids - 1
    raise InputError(
        f"{rows.path} has {rows.size:,} rows and no ids, but {dataset.name} has {size:,} {dataset.row_kind}"
    )


def _with_nodes(dataset: Dataset, more: pa.Array) -> Dataset:
    """New ids become isolated nodes, in their sorted places."""
    ids, place = numbered(pa.chunked_array([names_of(dataset), more]))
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
    return replace(
        dataset, features=None if graph else np.empty((len(ids), 0)), notes=(*dataset.notes, note), **changes
    )


def with_features(dataset: Dataset, rows: NodeRows) -> Dataset:
    dataset, values = replace(dataset, notes=dataset.notes + rows.notes, feature_names=rows.names), rows.values
    if dataset.is_collection:
        if rows.ids is not None:
            raise InputError(
                f"the features of a collection go by the order of its nodes; add {rows.options.flag('id=none')}"
            )
        return replace(dataset, features=values)
    if rows.ids is None:
        if len(found := _rows_in_order(dataset, rows)) < rows.size and dataset.node_ids is not None:
            dataset = _with_nodes(dataset, as_text(np.arange(rows.size) + dataset.node_ids[0] - found[0]))
        return replace(dataset, features=values)
    names = names_of(dataset)
    absent = np.flatnonzero(places(names, rows.ids) < 0)
    if len(absent) and (rows.options.missing != "zero" or len(absent) == len(names)):
        remedy = rows.options.flag("id=NAME" if len(absent) == len(names) else "missing=zero")
        raise InputError(
            f"{rows.path} has no row for {len(absent):,} of the nodes, such as {names[absent[0]].as_py()!r} "
            f"(ids are text, so 007 is not 7); add them, or {remedy}"
        )
    dataset = _with_nodes(dataset, rows.ids)
    found = places(names_of(dataset), rows.ids)
    if not np.array_equal(found, np.arange(rows.size)):
        values = sp.diags_array(1.0 * (found >= 0)) @ values.tocsr()[found] if sp.issparse(values) else values[found]
        if not sp.issparse(values):
            values[found < 0] = 0
    return replace(dataset, features=values)


def _for_each_node(dataset: Dataset, rows: NodeRows) -> tuple[pa.Array, Dataset]:
    """Null for a node without a row. A row without a node changes no graph, because training reads no labels."""
    if rows.ids is None:
        return rows.values.take(_rows_in_order(dataset, rows)), dataset
    names = names_of(dataset)
    found = places(names, rows.ids)
    if strangers := rows.size - int((found >= 0).sum()):
        own, theirs = as_node_ids(names), as_node_ids(rows.ids)
        if (
            own.dtype == theirs.dtype != object
            and strangers == 1
            and {own.min(), theirs.min()} == {0, 1}
            and theirs.max() != own.max()
        ):
            raise InputError(
                f"the ids of {rows.path} count from {theirs.min()}, and those of {dataset.name} from {own.min()}"
            )
        example = rows.ids[int((places(rows.ids, names) < 0).argmax())].as_py()
        if strangers == rows.size:
            raise InputError(
                f"no id of {rows.path}, such as {example!r}, is a node; see {rows.options.flag('id=NAME')}"
            )
        note = f"{rows.path.name}: {strangers:,} of the ids, such as {example!r}, are no nodes and are left out"
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return rows.values.take(pa.array(found, mask=found < 0)), dataset


def with_labels(dataset: Dataset, rows: NodeRows, seed: int) -> Dataset:
    """Whole numbers are the classes themselves, and unknown if negative. Names are numbered in their sorted order."""
    cells, dataset = _for_each_node(dataset, rows)
    names, place = numbered(match_key(cells.drop_null()))
    texts = pc.utf8_normalize(names, "NFC").to_pylist()
    if numeric := all(map(words.is_number, texts)) and not any(text[-1].isalpha() for text in texts):
        if odd := [text for text in texts if not words.is_whole(text) or len(text) > 18]:
            raise InputError(f"{rows.path}: a label must be a name or a whole number, not {odd[0]}")
        values = [int(text.replace(",", ".").partition(".")[0]) for text in texts]
        numeric = len({text.replace(",", ".").partition(".")[0] for text in texts}) == len(set(values))  # 01 is not 1.
    labels = torch.full((len(cells),), UNLABELLED)
    labels[np.array(cells.is_valid())] = torch.from_numpy(
        np.array(values, np.int64)[place] if numeric else place
    ).long()
    about: dict[str, Any] = {"class_names": None if numeric else tuple(texts), "metric": "accuracy", "ogb_name": None}
    return replace(dataset, labels=labels, split=dataset.split or random_split(labels, seed), **about)


def with_split(dataset: Dataset, rows: NodeRows) -> Dataset:
    """The values are 0, 1 and 2 for the three parts, or null."""
    parts, dataset = _for_each_node(dataset, rows)
    codes = torch.tensor(parts.fill_null(-1).to_numpy())
    return replace(dataset, split=Split(*((codes == code).nonzero()[:, 0] for code in range(3))))
