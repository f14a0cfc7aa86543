"""Feature columns that would bring the labels, or the split, into training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dglgcl.data.dataset import Dataset

from . import words
from .joining import NodeRows

_FEW_ROWS, _COMPARED_ROWS = 30, 5000


def _of_the_same_name(dataset: Dataset, tables: list[Path], rows: NodeRows) -> list[str]:
    """The columns that `rows` came from, or those that are called the same in any case or spelling."""
    found = []
    for name in rows.names:
        if words.word(name) and not name.isdecimal():
            found += [one for one in dataset.feature_names if words.word(one.rpartition(": ")[2]) == words.word(name)]
        elif any(table.is_file() and table.samefile(rows.path) for table in tables):
            found.append(name)
    return found


def _renamed_classes(dataset: Dataset) -> list[str]:
    """The columns that have one value for each class, and another for every other. A flag may fit two classes."""
    labels, features = dataset.labels, dataset.features
    if labels is None or labels.ndim > 1 or not dataset.feature_names or dataset.is_collection:
        return []
    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: 1 + len(rows) // _COMPARED_ROWS]
    _, firsts, classes = np.unique(labels[rows], return_index=True, return_inverse=True)
    if len(rows) < max(_FEW_ROWS, 3 * len(firsts)) or len(firsts) < 3:
        return []
    is_table = isinstance(features, pa.Table)
    columns = map(np.asarray, features.take(rows).columns) if is_table else np.asarray(features[rows]).T
    return [
        name
        for name, cells in zip(features.column_names if is_table else dataset.feature_names, columns, strict=True)
        if np.isscalar(cells[0]) and len({*map(str, cells[firsts])}) == len(firsts)
        if np.array_equal(cells, cells[firsts][classes])
    ]


def leaking(dataset: Dataset, tables: list[Path], files: list[NodeRows]) -> list[str]:
    if not dataset.feature_names:
        return []
    return [name for rows in files for name in _of_the_same_name(dataset, tables, rows)] + _renamed_classes(dataset)


def without_columns(dataset: Dataset, names: list[str]) -> Dataset:
    kept = [name for name in dataset.feature_names if name not in names]
    note = f"not features, as they hold the labels or the split: {', '.join(dict.fromkeys(names))}"
    features = dataset.features.select(kept)
    return replace(dataset, features=features, feature_names=tuple(kept), notes=(*dataset.notes, note))
