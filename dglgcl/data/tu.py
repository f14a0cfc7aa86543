"""The TU text format for collections of graphs: NAME_A.txt, NAME_graph_indicator.txt and optional others."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dglgcl._utils.errors import InputError

from .assembly import Arrays, collection_arrays

_PARTS = ("A", "graph_indicator", "graph_labels", "node_labels", "node_attributes", "edge_labels", "edge_attributes")
_MOST_LABELS = 1024


def files(folder: Path) -> list[Path]:
    return sorted(file for part in _PARTS for file in folder.glob(f"[!.]*_{part}.txt"))


def _features(attributes: NDArray[Any] | None, kinds: NDArray[Any] | None) -> NDArray[Any] | None:
    """Labels alone stay categories. Beside attributes they become one-hot columns."""
    if kinds is not None and not 0 <= kinds.min() <= kinds.max() < _MOST_LABELS:
        kinds = np.stack([np.unique(column, return_inverse=True)[1] for column in kinds.T], 1)
    if attributes is None:
        return kinds
    one_hot = [] if kinds is None else [column[:, None] == np.arange(column.max() + 1) for column in kinds.T]
    return np.concatenate([attributes, *one_hot], 1, dtype=np.float32)


def read(folder: Path) -> Arrays:
    edge_files = list(folder.glob("[!.]*_A.txt"))
    if len(edge_files) != 1:
        raise InputError(f"{folder} holds {len(edge_files)} files named *_A.txt, and a TU data set has one")

    def table(part: str, rows: int | None, dtype: type[np.generic] = np.int64) -> NDArray[Any] | None:
        path = folder / edge_files[0].name.replace("_A.txt", f"_{part}.txt")
        if not path.exists() and rows is not None:
            return None
        try:
            lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
            values = np.loadtxt(lines, dtype, delimiter=",", ndmin=2) if lines else np.empty((0, 2), dtype)
        except ValueError as error:
            raise InputError(f"cannot read {path}: {error}") from error
        if rows is not None and len(values) != rows:
            raise InputError(f"{path} has {len(values)} rows, where {rows} are needed")
        return values

    edges, indicator = table("A", None), table("graph_indicator", None)
    assert edges is not None and indicator is not None
    graph_of, classes = (
        indicator[:, 0] - 1,
        table("graph_labels", None) if any(folder.glob("[!.]*_graph_labels.txt")) else None,
    )
    count = graph_of.max(initial=0) + 1 if classes is None else len(classes)
    if (
        (np.diff(graph_of, prepend=0) < 0).any()
        or not len(graph_of)
        or not graph_of[-1] < count <= 2 * len(graph_of) + 1000
    ):
        raise InputError(f"the graph indicator in {folder} must rise from 1 to at most the number of graph labels")
    on_nodes, on_edges = (
        _features(table(f"{part}_attributes", rows, np.float32), table(f"{part}_labels", rows)) if rows else None
        for part, rows in (("node", len(graph_of)), ("edge", len(edges)))
    )
    arrays = collection_arrays(edges.T - 1, np.bincount(graph_of, minlength=count), on_edges)
    arrays |= {} if on_nodes is None else {"features": on_nodes}
    # Classes such as -1 and 1 are numbered from 0, as a negative label would mean an unknown one.
    return arrays | ({} if classes is None else {"labels": np.unique(classes[:, 0], return_inverse=True)[1]})
