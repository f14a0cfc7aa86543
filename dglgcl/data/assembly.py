"""The arrays that a reader gives, which can be cached, and how they become a data set."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import (
    check_size,
    dgl,
    set_node_types,
    set_relations,
    sharing_graph,
    undirected,
    undirected_with_origins,
)
from dglgcl._inputs import as_node_ids, batched, members_of, packed, packed_table, unpacked, unpacked_table, with_type
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Pattern, copied

from .dataset import Dataset, Split, random_split

Arrays = dict[str, NDArray[Any]]
Relations = tuple[NDArray[Any], Sequence[str]]
"""Each edge's place among the names, and those."""
UNNAMED_RELATION = "edge"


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
    sources, targets = torch.from_numpy(edges if edges.dtype in (np.int32, np.int64) else edges.astype(np.int64))
    matrix = undirected(sources, targets, num_nodes, None if plain else torch.tensor(weights, dtype=torch.float32))
    arrays = {"indptr": matrix.pattern.indptr.numpy(), "indices": matrix.pattern.indices.numpy()}
    if matrix.pattern.indptr.dtype == torch.int64:
        arrays["wide_indices"] = copied(matrix.pattern.indices, torch.int64).numpy()
    return arrays | {"edge_rows": np.array(edges.shape[1])} | ({} if plain else {"weights": matrix.values.numpy()})


def relation_arrays(
    edges: NDArray[Any],
    num_nodes: int,
    weights: NDArray[Any] | None,
    relations: NDArray[Any],
    names: Sequence[str],
    directed: bool = True,
) -> Arrays:
    """In place of `graph_arrays`: each edge stays as listed, with its place in `names`. Undirected, it goes back."""
    check_size(num_nodes, edges.shape[1])
    if edges.size and not 0 <= edges.min() <= edges.max() < num_nodes:
        raise InputError(f"edges name nodes from {edges.min()} to {edges.max()}, but there are {num_nodes}")
    arrays = {"edges": edges.astype(np.int32), "relations": relations.astype(np.int32)}
    arrays |= {} if weights is None or (weights == 1).all() else {"weights": weights.astype(np.float32)}
    if not directed:
        arrays = {name: np.hstack([rows, rows[::-1] if name == "edges" else rows]) for name, rows in arrays.items()}
    sizes = {"num_nodes": np.array(num_nodes), "edge_rows": np.array(edges.shape[1])}
    return arrays | sizes | packed("relation_names", list(names))


def edge_arrays(
    edges: NDArray[Any], num_nodes: int, weights: NDArray[Any] | None, relations: Relations | None, directed: bool
) -> Arrays:
    """`graph_arrays` or `relation_arrays`, as the edges need. In both, an edge of weight zero is none."""
    if relations is None and not directed:
        return graph_arrays(edges, num_nodes, weights)
    numbers, names = relations or (np.zeros(edges.shape[1], np.int32), [UNNAMED_RELATION])
    if weights is not None and not (kept := weights != 0).all():
        edges, weights, numbers = edges[:, kept], weights[kept], numbers[kept]
    return relation_arrays(edges, num_nodes, weights, numbers, names, directed)


def node_type_arrays(types: NDArray[Any], names: Sequence[str]) -> Arrays:
    """Each node's place in `names`. The ids in "node_names" must be `with_type`."""
    return {"node_types": types.astype(np.int32)} | packed("node_type_names", list(names))


def types_by_prefix(ids: pa.Array, names: Sequence[str]) -> NDArray[Any]:
    """The place in `names` of the type that each id starts with."""
    numbers = np.full(len(ids), -1, np.int32)
    for name in sorted(names, key=len):  # A type's name may have a colon too.
        numbers[np.asarray(pc.starts_with(ids, f"{name}:"))] = names.index(name)
    if (numbers < 0).any():
        raise InputError(
            f"the node {ids[int(numbers.argmin())].as_py()!r} has no edge, and no type as in '{names[0]}:3'"
        )
    return numbers


def counted_node_arrays(sizes: Mapping[str, int], first: int = 0) -> Arrays:
    """The types and ids of nodes that come type after type, and are numbered within each."""
    types = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    ids = [with_type(name, np.arange(size) + first) for name, size in sizes.items()]
    return node_type_arrays(types, list(sizes)) | packed("node_names", pa.chunked_array(ids))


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
    on_edges = {} if edge_features is None else {"edge_features": edge_features[origins.numpy()]}
    return arrays | on_edges | {"edge_rows": np.array(edges.shape[1])}


def feature_arrays(features: Any) -> Arrays:
    if isinstance(features, pa.Table):
        return {"feature_table": packed_table(features)}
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


def _split(name: str, arrays: Arrays, labels: Tensor, number: int) -> Split:
    available = sum(key.startswith("train") for key in arrays)
    if not available:
        return random_split(labels, number)
    if number >= available:
        raise InputError(f"split must be from 0 to {available - 1} for {name}, not {number}")
    return Split(*(torch.from_numpy(arrays[f"{part}{number}"]) for part in Split._fields))


def texts_in(arrays: Arrays, name: str) -> tuple[str, ...]:
    return tuple(unpacked(arrays[name]).to_pylist()) if name in arrays else ()


def features_in(arrays: Arrays) -> Any:
    if "features_data" in arrays:
        parts = arrays["features_data"], arrays["features_indices"], arrays["features_indptr"]
        return sp.csr_matrix(parts, shape=tuple(arrays["features_shape"]))
    return unpacked_table(arrays["feature_table"]) if "feature_table" in arrays else arrays.get("features")


def assemble(name: str, arrays: Arrays, split: int) -> Dataset:
    graph = labels = None
    if "indptr" in arrays:
        indptr, indices = torch.from_numpy(arrays["indptr"]), torch.from_numpy(arrays["indices"])
        wide = torch.from_numpy(arrays["wide_indices"]) if "wide_indices" in arrays else None
        graph = sharing_graph(Pattern(indptr, indices, len(indptr) - 1), wide)
    elif "relations" in arrays:
        graph = dgl.graph(tuple(torch.from_numpy(arrays["edges"])), num_nodes=int(arrays["num_nodes"]))
        set_relations(graph, torch.from_numpy(arrays["relations"]), texts_in(arrays, "relation_names"))
    if graph is not None and "weights" in arrays:
        graph.edata["w"] = torch.from_numpy(arrays["weights"])
    if graph is not None and "node_types" in arrays:
        set_node_types(graph, torch.from_numpy(arrays["node_types"]), texts_in(arrays, "node_type_names"))
    features = torch.from_numpy(arrays["features"]) if "features" in arrays else features_in(arrays)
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
        class_names=texts_in(arrays, "class_names") or None,
        notes=texts_in(arrays, "notes"),
        feature_names=texts_in(arrays, "feature_names"),
    )
