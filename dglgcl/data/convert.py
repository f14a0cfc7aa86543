"""DGL graphs from other libraries' graphs, whose edges keep their direction, and from features."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch

from dglgcl._graph import check_size, dgl, edge_weights, set_node_types, set_relations, to_dgl
from dglgcl._inputs import (
    as_text,
    check_features,
    from_pyg_heterograph,
    is_pyg_heterograph,
    numbered,
    places,
    repeated,
    row_ids,
    with_type,
)
from dglgcl._utils.devices import place, resolve_device
from dglgcl._utils.errors import InputError
from dglgcl._utils.runtime import running
from dglgcl.knn.search import Metric, check_k, nearest_neighbors
from dglgcl_kernels import Pattern, reusing_memory

from .assembly import types_by_prefix


def _graph(sources: Any, targets: Any, size: int, weights: Any, ids: Any = None) -> dgl.DGLGraph:
    check_size(size, 0)
    ends = tuple(torch.tensor(np.asarray(side), dtype=torch.int64) for side in (sources, targets))
    graph = dgl.graph(ends, num_nodes=size)
    if weights is not None:
        try:
            graph.edata["w"] = torch.tensor(np.asarray(weights, np.float32))
        except (TypeError, ValueError) as error:
            raise InputError(f"the weights must be numbers: {error}") from error
        edge_weights(graph)
    graph.node_ids, graph.is_numbered = np.arange(size) if ids is None else ids, ids is None
    return graph


def _with_relations(graph: dgl.DGLGraph, relations: Any) -> dgl.DGLGraph:
    names, numbers = numbered(_ids_as_text(relations, "relations"))
    set_relations(graph, torch.from_numpy(numbers), names.to_pylist())
    return graph


def from_scipy(matrix: Any) -> dgl.DGLGraph:
    """Entry (i, j) of a square matrix becomes an edge from i to j, with its value in edata["w"]."""
    if len(shape := np.shape(matrix)) != 2 or shape[0] != shape[1]:
        raise InputError(f"a graph is a square matrix, not one of shape {shape}")
    entries = sp.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    return _graph(entries.row, entries.col, shape[0], entries.data)


def from_networkx(
    graph: Any, weight: str | None = "weight", features: str | None = None, relation: str | None = None
) -> dgl.DGLGraph:
    """Nodes keep the order of `graph.nodes`, which `node_ids` lists. The attribute `features` becomes "feat".

    An edge without the attribute `weight` weighs one, as it does in NetworkX. `relation` names the attribute
    with each edge's relation.
    """
    place, edges = {node: at for at, node in enumerate(graph)}, list(graph.edges(data=True))
    if not graph.is_directed():
        edges += [(v, u, about) for u, v, about in edges if u != v]
    weights = [about.get(weight, 1) for *_, about in edges] if any(weight in about for *_, about in edges) else None
    ends = ([place[edge[side]] for edge in edges] for side in (0, 1))
    result = _graph(next(ends), next(ends), len(place), weights, np.fromiter(place, object, len(place)))
    if features is not None:
        if bare := [node for node, value in graph.nodes(data=features) if value is None]:
            raise InputError(f"the node {bare[0]!r} has no attribute {features!r}")
        rows = np.array([value for _, value in graph.nodes(data=features)], np.float32)
        result.ndata["feat"] = torch.from_numpy(rows.reshape(len(place), -1))
    return result if relation is None else _with_relations(result, [about.get(relation) for *_, about in edges])


def from_pyg(data: Any) -> dgl.DGLGraph:
    """x becomes ndata["feat"], edge_attr edata["feat"], and edge_weight edata["w"].

    A `HeteroData` becomes a heterograph. The edge_type and node_type of a `Data` are kept.
    """
    if is_pyg_heterograph(data):
        return from_pyg_heterograph(data)
    if getattr(data, "edge_index", None) is None or hasattr(data, "ptr"):
        raise InputError("from_pyg takes one Data with an edge_index; for a Batch, convert each of its to_data_list()")
    weights = getattr(data, "edge_weight", None)
    sources, targets = data.edge_index.numpy(force=True)
    graph = _graph(sources, targets, data.num_nodes, None if weights is None else weights.float().numpy(force=True))
    for fields, values in ((graph.ndata, data.x), (graph.edata, data.edge_attr)):
        if values is not None:
            fields["feat"] = values.cpu().to_dense()
    for fields, name in ((graph.ndata, "node_type"), (graph.edata, "edge_type")):
        if name in data:
            fields[dgl.NTYPE] = data[name].cpu()  # DGL has one key for both.
    return graph


def from_dataframe(
    edges: Any,
    source: str = "source",
    target: str = "target",
    weight: str | None = None,
    *,
    nodes: Sequence[Any] | None = None,
    relation: str | None = None,
    types: tuple[str, str] | None = None,
) -> dgl.DGLGraph:
    """From a table with a row for each edge. A column named `weight` is used unless another is named.

    `nodes` gives the order of the nodes, as a feature table's index does, and may have isolated ones. Without it the
    ids are sorted. Either way the graph's `node_ids` lists them.

    `relation` names a column, and makes the edges directed. With `types=("user", "item")`, the columns hold nodes of
    different kinds, whose ids become `user:3` and `item:3`. So do columns `source_type` and `target_type`.
    """
    weight = "weight" if weight is None and "weight" in edges.columns else weight
    if absent := [
        name for name in (source, target, weight, relation) if name is not None and name not in edges.columns
    ]:
        raise InputError(f"there is no column {absent[0]!r}; there are {', '.join(map(repr, edges.columns))}")
    given = np.concatenate([np.asarray(edges[name]) for name in (source, target)])
    ends = _ids_as_text(given, "edges")
    kinds = as_text(np.repeat(types, len(edges))) if types else _end_types(edges, source, target)
    if kinds is not None:
        ends = with_type(kinds, ends)
        given = np.asarray(ends)
    if nodes is None:
        distinct, place = numbered(ends)
        ids = np.empty(len(distinct), given.dtype)
        ids[place] = given
    else:
        known = _ids_as_text(ids := np.asarray(nodes), "nodes")
        if repeated(known).any():
            raise InputError("nodes must list each id once")
        if ((place := places(ends, known)) < 0).any():
            raise InputError(f"the edges name {given[place.argmin()]!r}, which is not in nodes")
    graph = _graph(place[: len(edges)], place[len(edges) :], len(ids), None if weight is None else edges[weight], ids)
    if kinds is not None:
        names = list(dict.fromkeys(types)) if types else numbered(kinds)[0].to_pylist()
        set_node_types(graph, torch.from_numpy(types_by_prefix(as_text(ids), names)), names)
    return graph if relation is None else _with_relations(graph, np.asarray(edges[relation]))


def _end_types(edges: Any, source: str, target: str) -> pa.Array | None:
    """The type of each source and then of each target, if columns name several."""
    columns = [f"{str(name).removesuffix('_id')}_type" for name in (source, target)]
    if not all(name in edges.columns for name in columns):
        return None
    kinds = _ids_as_text(np.concatenate([np.asarray(edges[name]) for name in columns]), " or ".join(columns))
    return kinds if len(kinds.unique()) > 1 else None


def _ids_as_text(ids: Any, what: str) -> pa.Array:
    try:
        text = as_text(pa.array(ids, from_pandas=True))
    except pa.ArrowException as error:
        raise InputError(f"the ids of {what} must be all text or all numbers: {error}") from error
    if text.null_count:
        raise InputError(f'{what} has a missing id; pandas reads "NA" as one unless it gets keep_default_na=False')
    return text


def knn_graph(
    features: Any,
    k: int = 10,
    *,
    metric: Metric = "cosine",
    exact: bool | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> dgl.DGLGraph:
    """A graph in which each node receives k edges, from its nearest other nodes, the nearest first.

    The search is exact up to 30,000 distinct rows, or 300,000 dense ones on a GPU. Above that it uses an inverted
    file, and probes as many cells as a sample of these rows needs for a recall of 0.95. `exact` forces either.
    The seed breaks ties. The graph is on the CPU, wherever the search ran.
    """
    if metric not in get_args(Metric):
        raise InputError(f"metric must be 'cosine' or 'euclidean', not {metric!r}")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, at least 0, not {seed!r}")
    target, vectors = resolve_device(device), check_features(features)
    check_k(k, len(vectors))
    with reusing_memory(), running(False, lambda: "lower k, or set device='cpu'") as runtime:
        ids = nearest_neighbors(place(vectors, target), k, metric, exact, seed, runtime=runtime).ids
        graph = to_dgl(Pattern.from_table(ids, len(vectors)))
    if (names := row_ids(features)) is not None:
        graph.node_ids = names
    return graph
