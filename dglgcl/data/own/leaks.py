"""Feature columns that would bring the labels, or the split, into training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dglgcl.data.dataset import Dataset
from dglgcl.data.targets import has_label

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


def _is_copy(cells: NDArray[Any], labels: NDArray[Any], are_classes: bool) -> bool:
    """One value for each class, and another for every other; or the same amounts. A flag may fit two classes."""
    _, firsts, classes = np.unique(labels, return_index=True, return_inverse=True)
    if len(labels) < max(_FEW_ROWS, 3 * len(firsts) * are_classes) or len(firsts) < 3:
        return False
    if not are_classes:
        return np.array_equal(cells, labels)
    return len({*map(str, cells[firsts])}) == len(firsts) and np.array_equal(cells, cells[firsts][classes])


def _renamed(dataset: Dataset) -> list[str]:
    """The columns that repeat the labels under another name, wherever they are not empty."""
    if dataset.labels is None or dataset.labels[0].numel() > 1 or dataset.is_collection:
        return []
    rows = np.flatnonzero(has_label(dataset.labels))
    rows = rows[:: 1 + len(rows) // _COMPARED_ROWS]
    labels, features, found = dataset.labels[rows].numpy(), dataset.features, []
    is_table = isinstance(features, pa.Table)
    columns = features.take(rows).columns if is_table else map(pa.array, np.asarray(features[rows]).T)
    for name, cells in zip(features.column_names if is_table else dataset.feature_names, columns, strict=True):
        own = labels[np.asarray(cells.is_valid())].ravel()
        if not pa.types.is_nested(cells.type) and _is_copy(np.asarray(cells.drop_null()), own, labels.ndim == 1):
            found.append(name)
    return found


def leaking(dataset: Dataset, tables: list[Path], files: list[NodeRows]) -> list[str]:
    if not dataset.feature_names:
        return []
    return [name for rows in files for name in _of_the_same_name(dataset, tables, rows)] + _renamed(dataset)


def without_columns(dataset: Dataset, names: list[str]) -> Dataset:
    kept = [name for name in dataset.feature_names if name not in names]
    note = f"not features, as they hold the labels or the split: {', '.join(dict.fromkeys(names))}"
    features = dataset.features.select(kept)
    return replace(dataset, features=features, feature_names=tuple(kept), notes=(*dataset.notes, note))
