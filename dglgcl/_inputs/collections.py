"""From a list of DGL graphs, or a batched one, to the inputs of a collection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from dglgcl._graph import check_graph, dgl, edges_of, undirected_with_origins
from dglgcl._utils.devices import CPU
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Pattern, SparseMatrix, offsets

from .features import check_features
from .inputs import Inputs
from .row_numbers import whole_numbers
from .schema import column_names

MAX_CATEGORIES = 1024
Graphs: TypeAlias = dgl.DGLGraph | Sequence[dgl.DGLGraph]


def is_collection(graphs: Any) -> bool:
    return isinstance(graphs, list | tuple) or (isinstance(graphs, dgl.DGLGraph) and graphs.batch_size > 1)


def members_of(sizes: Tensor) -> Pattern:
    indptr = offsets(sizes)
    return Pattern(indptr, torch.arange(int(indptr[-1]), dtype=torch.int32, device=sizes.device), int(indptr[-1]))


def _joined(parts: list[Tensor | None], name: str) -> Tensor | None:
    """The parts are those of the graphs that have nodes, or edges."""
    rows = [part.detach().cpu().reshape(len(part), -1) for part in parts if part is not None]
    if rows and (len(rows) < len(parts) or len({(part.shape[1], part.is_floating_point()) for part in rows}) > 1):
        raise InputError(f'{name}["feat"] must be in all graphs or in none, with one width and one kind of number')
    return torch.cat(rows) if rows and rows[0].shape[1] else None


def _is_categorical(values: Any) -> bool:
    if isinstance(values, Tensor):
        return not values.is_floating_point() and values.dtype != torch.bool
    return isinstance(values, np.ndarray) and values.dtype.kind in "iu"


def collect(graphs: Graphs, features: Any = None, device: torch.device = CPU, shape_only: bool = False) -> Inputs:
    """Each graph is made undirected, and edge weights are ignored. Without features, every node gets a one."""
    parts = [graphs] if isinstance(graphs, dgl.DGLGraph) else graphs
    for part in parts:
        check_graph(part)
    counts = torch.tensor([part.num_nodes() for part in parts], dtype=torch.int64)
    if not parts:
        raise InputError("the collection has no graphs")
    size = int(counts.sum())
    starts = (counts.cumsum(0) - counts).tolist()
    ends = torch.cat([torch.stack(edges_of(g)).cpu().long() + at for g, at in zip(parts, starts, strict=True)], 1)
    pattern, origins = undirected_with_origins(ends[0], ends[1], size)
    adjacency = SparseMatrix.ones(pattern).to(device)
    members = members_of((graphs.batch_num_nodes() if isinstance(graphs, dgl.DGLGraph) else counts).to(device))
    if features is None and not shape_only:
        features = _joined([part.ndata.get("feat") for part in parts if part.num_nodes()], "ndata")
    on_edges = None if shape_only else _joined([part.edata.get("feat") for part in parts if part.num_edges()], "edata")
    if on_edges is not None:
        on_edges = (on_edges.long() if _is_categorical(on_edges) else check_features(on_edges).to_dense())[origins]
    features = features[:, None] if getattr(features, "ndim", 2) == 1 else features
    matrix = torch.ones(size, 1, dtype=torch.float32) if features is None else check_features(features)
    if len(matrix) != size:
        raise InputError(f"features have {len(matrix)} rows, but the graphs have {size} nodes")
    on_edges = None if on_edges is None else on_edges.to(device)
    inputs = Inputs(adjacency, matrix.to(device), features is None, members, _is_categorical(features), on_edges)
    return replace(inputs, feature_names=column_names(features))


def with_labels(inputs: Inputs, labels: Any) -> Inputs:
    if inputs.members is None:
        raise InputError("labels are for a collection of graphs; on one graph, fit without them and use finetune")
    classes = whole_numbers(labels, "labels").squeeze()
    if classes.shape != (len(inputs),):
        raise InputError(f"labels have shape {tuple(classes.shape)} for {len(inputs)} graphs")
    if len(classes[classes >= 0].unique()) < 2 or classes.max() >= MAX_CATEGORIES:
        raise InputError(f"labels need two or more classes from 0 to {MAX_CATEGORIES - 1}; a negative one is unknown")
    return replace(inputs, labels=classes.clamp(min=-1).to(inputs.graph.device))


def batched(graph: dgl.DGLGraph, pattern: Pattern, node_starts: Tensor) -> dgl.DGLGraph:
    """Tell `graph`, which has the edges of `pattern` in their order, where each of its graphs starts."""
    graph.set_batch_num_nodes(node_starts.diff().to(CPU, graph.idtype))
    graph.set_batch_num_edges(pattern.indptr[node_starts].diff().to(CPU, graph.idtype))
    return graph
