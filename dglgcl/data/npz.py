"""The npz files of gnn-benchmark (Amazon, Coauthor) and of the heterophilous-graphs benchmark."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import InputError
from .dataset import Arrays, feature_arrays, graph_arrays, split_arrays


def _sparse(file: Any, prefix: str) -> sp.csr_matrix:
    parts = file[f"{prefix}_data"], file[f"{prefix}_indices"], file[f"{prefix}_indptr"]
    matrix = sp.csr_matrix(parts, shape=tuple(file[f"{prefix}_shape"]))
    matrix.check_format(full_check=True)
    return matrix


def _gnn_benchmark(file: Any) -> Arrays:
    adjacency = _sparse(file, "adj").tocoo()
    arrays = graph_arrays(np.stack([adjacency.row, adjacency.col]), adjacency.shape[0], adjacency.data)
    if "attr_data" in file or "attr_matrix" in file:
        arrays |= feature_arrays(_sparse(file, "attr") if "attr_data" in file else file["attr_matrix"])
    return arrays | ({"labels": file["labels"]} if "labels" in file else {})


def _heterophilous(file: Any) -> Arrays:
    features, labels = file["node_features"], file["node_labels"]
    arrays = graph_arrays(file["edges"].T, len(features)) | feature_arrays(features) | {"labels": labels}
    if "train_masks" in file:
        masks = zip(*(np.atleast_2d(file[f"{part}_masks"]) for part in ("train", "val", "test")), strict=True)
        arrays |= split_arrays(*((np.flatnonzero(a), np.flatnonzero(b), np.flatnonzero(c)) for a, b, c in masks))
    return arrays | ({"metric": np.array("roc_auc")} if labels.max() == 1 else {})


def read(path: Path) -> Arrays:
    """Members that need pickle, such as gnn-benchmark's names, are never opened."""
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        if "adj_indptr" in file:
            return _gnn_benchmark(file)
        if "node_features" in file:
            return _heterophilous(file)
        raise InputError(f"{path} has neither adj_indptr nor node_features; it holds {', '.join(file)}")
