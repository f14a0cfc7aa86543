"""The npz files of gnn-benchmark (Amazon, Coauthor) and of the heterophilous-graphs benchmark."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglgcl._inputs import whole_numbers

from .assembly import Arrays, feature_arrays, graph_arrays, mask_ids, split_arrays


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
    return arrays | _labels(file, "labels")


def _labels(file: Any, name: str) -> Arrays:
    return {"labels": whole_numbers(file[name], name).numpy()} if name in file else {}


def _heterophilous(file: Any) -> Arrays:
    features = file["node_features"]
    arrays = graph_arrays(file["edges"].T, len(features)) | feature_arrays(features) | _labels(file, "node_labels")
    if "train_masks" not in file:
        return arrays
    parts = (mask_ids(file, f"{part}_masks", len(features)) for part in ("train", "val", "test"))
    binary = "labels" in arrays and arrays["labels"].max() == 1
    return arrays | split_arrays(*zip(*parts, strict=True)) | ({"metric": np.array("roc_auc")} if binary else {})


def files(path: Path) -> list[Path]:
    if not path.is_file() or path.suffix.lower() != ".npz":
        return []
    with zipfile.ZipFile(path) as archive:
        return [path] if {"adj_indptr.npy", "node_features.npy"} & set(archive.namelist()) else []


def read(path: Path) -> Arrays:
    """Members that need pickle, such as gnn-benchmark's names, are never opened."""
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        return _gnn_benchmark(file) if "adj_indptr" in file else _heterophilous(file)
