"""What a loader returns, and how it is put together from a reader's arrays."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import dgl, sharing_graph, undirected, undirected_with_origins
from dglgcl._inputs import as_node_ids, as_text, batched, members_of, unpacked
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Pattern

Arrays = dict[str, NDArray[Any]]
UNLABELLED = -1


class Split(NamedTuple):
    train: Tensor
    valid: Tensor
    test: Tensor


@dataclass(frozen=True)
class Dataset:
    name: str
    graph: dgl.DGLGraph | None
    features: Any
    """A dense tensor or a SciPy sparse matrix; None if the files hold none."""
    labels: Tensor | None = None
    """A class for each node, -1 where it is unknown."""
    split: Split | None = None
    metric: str = "accuracy"
    ogb_name: str | None = None
    edge_rows: int = 0
    """How many edges the files list, before they are symmetrised and merged."""
    node_ids: NDArray[Any] | None = None
    """Each row's id in the files, where those are not 0, 1, 2 and so on."""

    per_graph: bool = False
    """Whether `graph` is a batch of graphs, and labels and split are of those. A list of graphs always is."""
    class_names: tuple[str, ...] | None = None
    """Of the labels 0, 1, 2 and so on, where the files have text."""
    feature_names: tuple[str, ...] = ()
    """The columns of a table that the features come from."""
    notes: tuple[str, ...] = ()
    """How a user's tables were understood."""

    @property
    def is_collection(self) -> bool:
        return self.per_graph or isinstance(self.graph, list | tuple)

    @property
    def has_properties(self) -> bool:
        """Several labels for a graph, or real ones."""
        return self.ogb_name is not None and self.labels is not None and self.labels.is_floating_point()

    @property
    def row_kind(self) -> str:
        return "graphs" if self.is_collection else "nodes"

    @property
    def num_rows(self) -> int:
        """Of the labels and the embeddings."""
        if self.is_collection:
            return self.graph.batch_size if isinstance(self.graph, dgl.DGLGraph) else len(self.graph or ())
        if self.features is not None:
            return np.shape(self.features)[0]
        if self.graph is None:
            raise InputError(f"{self.name} has neither a graph nor features")
        return self.graph.num_nodes()

    def id_texts(self) -> pa.Array:
        return as_text(np.arange(self.num_rows) if self.node_ids is None else self.node_ids)

    @property
    def one_graph(self) -> dgl.DGLGraph | None:
        if self.is_collection:
            raise InputError(f"{self.name} is a collection of graphs, and this needs one graph")
        return self.graph


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """What a damaged file makes a library raise becomes an error that names the file."""
    damage = (ValueError, KeyError, IndexError, OverflowError, EOFError, SyntaxError, TokenError, NotImplementedError)
    try:
        yield
    except InputError:
        raise
    except (*damage, FileNotFoundError, BadGzipFile, BadZipFile, zlib.error, MemoryError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def graph_arrays(edges: NDArray[Any], num_nodes: int, weights: NDArray[Any] | None = None) -> Arrays:
    """`edges` is (2, m)."""
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        raise InputError(
            f"edges must be pairs of whole numbers, of shape (m, 2), not {edges.dtype} of shape {edges.T.shape}"
        )
    if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("the edge weights must be finite and not negative")
    plain = weights is None or (weights == 1).all()
    sources, targets = torch.from_numpy(edges if edges.dtype == np.int32 else edges.astype(np.int64))
    matrix = undirected(sources, targets, num_nodes, None if plain else torch.tensor(weights, dtype=torch.float32))
    arrays = {"indptr": matrix.pattern.indptr.numpy(), "indices": matrix.pattern.indices.numpy()}
    return arrays | {"edge_rows": np.array(edges.shape[1])} | ({} if plain else {"weights": matrix.values.numpy()})


def collection_arrays(edges: NDArray[Any], sizes: NDArray[Any], edge_features: NDArray[Any] | None = None) -> Arrays:
    """`edges` is (2, m), and numbers the nodes of all graphs in a row."""
    if len(edges) != 2 or len(sizes) < 2 or sizes.min() < 0:
        raise InputError(f"a collection needs two graphs or more, and edges of two ids; this has {len(sizes)} graphs")
    sources, targets = torch.from_numpy(edges.astype(np.int64))
    pattern, origins = undirected_with_origins(sources, targets, int(sizes.sum()))
    graph_of = np.repeat(np.arange(len(sizes)), sizes)[edges]
    if len(across := np.flatnonzero(graph_of[0] != graph_of[1])):
        raise InputError(f"edge row {across[0] + 1} joins nodes of two different graphs")
    arrays = {"indptr": pattern.indptr.numpy(), "indices": pattern.indices.numpy(), "graph_sizes": sizes}
    on_edges = {} if edge_features is None else {"edge_features": edge_features[origins.numpy()].astype(np.int16)}
    return arrays | on_edges | {"edge_rows": np.array(edges.shape[1])}


def feature_arrays(features: Any) -> Arrays:
    if not sp.issparse(features):
        return {"features": np.ascontiguousarray(features, np.float32)}
    rows = sp.csr_matrix(features, dtype=np.float32)
    rows.check_format(full_check=True)
    parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr, "shape": np.array(rows.shape)}
    return {f"features_{name}": array for name, array in parts.items()}


def mask_ids(file: Any, name: str, size: int) -> list[Any]:
    masks = np.atleast_2d(file[name])
    if masks.shape[1:] != (size,) or not np.isin(masks, (0, 1)).all():
        raise InputError(f"{name} must hold true or false for each of {size} nodes, in a row for each split")
    return [np.flatnonzero(mask) for mask in masks]


def split_arrays(*splits: tuple[Any, Any, Any]) -> Arrays:
    return {
        f"{part}{number}": np.asarray(ids, np.int64)
        for number, split in enumerate(splits)
        for part, ids in zip(Split._fields, split, strict=True)
    }


def random_split(labels: Tensor, seed: int) -> Split:
    """10% / 10% / 80% of the labelled nodes."""
    labelled = (labels >= 0).nonzero()[:, 0]
    order = labelled[np.random.default_rng(seed).permutation(len(labelled))]
    tenth = max(1, len(order) // 10)
    return Split(order[:tenth], order[tenth : 2 * tenth], order[2 * tenth :])


def _split(name: str, arrays: Arrays, labels: Tensor, number: int) -> Split:
    available = sum(key.startswith("train") for key in arrays)
    if not available:
        return random_split(labels, number)
    if number >= available:
        raise InputError(f"split must be from 0 to {available - 1} for {name}, not {number}")
    return Split(*(torch.from_numpy(arrays[f"{part}{number}"]) for part in Split._fields))


def texts_in(arrays: Arrays, name: str) -> tuple[str, ...]:
    return tuple(unpacked(arrays[name]).to_pylist()) if name in arrays else ()


def assemble(name: str, arrays: Arrays, split: int) -> Dataset:
    graph = features = labels = None
    if "indptr" in arrays:
        indptr, indices = torch.from_numpy(arrays["indptr"]), torch.from_numpy(arrays["indices"])
        graph = sharing_graph(Pattern(indptr, indices, len(indptr) - 1))
        if "weights" in arrays:
            graph.edata["w"] = torch.from_numpy(arrays["weights"])
    if "features" in arrays:
        features = torch.from_numpy(arrays["features"])
    elif "features_data" in arrays:
        parts = arrays["features_data"], arrays["features_indices"], arrays["features_indptr"]
        features = sp.csr_matrix(parts, shape=tuple(arrays["features_shape"]))
    if per_graph := "graph_sizes" in arrays:
        assert graph is not None
        batched(
            graph, Pattern(indptr, indices, len(indptr) - 1), members_of(torch.from_numpy(arrays["graph_sizes"])).indptr
        )
        if features is not None:
            graph.ndata["feat"] = features = features if features.is_floating_point() else features.long()
        if "edge_features" in arrays:
            on_edges = torch.from_numpy(arrays["edge_features"])
            graph.edata["feat"] = on_edges if on_edges.is_floating_point() else on_edges.long()
    if "properties" in arrays:
        labels = torch.from_numpy(arrays["properties"])
    elif "labels" in arrays:
        labels = torch.from_numpy(arrays["labels"]).long()
        if not per_graph and features is not None and labels.shape != features.shape[:1]:
            raise InputError(
                f"{name} has labels of shape {tuple(labels.shape)} for {features.shape[0]} rows of features"
            )
    ids = as_node_ids(unpacked(arrays["node_names"])) if "node_names" in arrays else arrays.get("node_ids")
    if graph is not None and ids is not None and not per_graph:
        graph.node_ids = ids
    return Dataset(
        name,
        graph,
        features,
        labels,
        None if labels is None else _split(name, arrays, labels, split),
        str(arrays.get("metric", "accuracy")),
        str(arrays["ogb_name"]) if "ogb_name" in arrays else None,
        int(arrays.get("edge_rows", 0)),
        ids,
        per_graph,
        notes=texts_in(arrays, "notes"),
        feature_names=texts_in(arrays, "feature_names"),
    )
