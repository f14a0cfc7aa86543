"""struc2vec's airport networks: NAME.edgelist, beside labels-NAME.txt. The ids have gaps, and there are no features."""

from pathlib import Path

import numpy as np

from dglgcl._utils.errors import InputError

from .assembly import Arrays, graph_arrays
from .dataset import UNLABELLED
from .text import id_pairs


def labels_file(edges: Path) -> Path:
    return edges.with_name(f"labels-{edges.stem}.txt")


def files(path: Path) -> list[Path]:
    return [path, labels_file(path)] if path.suffix == ".edgelist" and labels_file(path).is_file() else []


def read(path: Path) -> Arrays:
    edges = id_pairs(path)
    labelled, classes = id_pairs(labels_file(path)).T
    ids = np.union1d(edges, labelled)
    arrays = graph_arrays(np.searchsorted(ids, edges.T), len(ids)) | {"node_ids": ids}
    labels = np.full(len(ids), UNLABELLED)
    labels[np.searchsorted(ids, labelled)] = classes
    if len(clashes := labelled[labels[np.searchsorted(ids, labelled)] != classes]):
        raise InputError(f"{labels_file(path)} gives node {clashes[0]} more than one label")
    return arrays | ({"labels": labels} if len(labelled) else {})
