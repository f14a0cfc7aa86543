"""What `dgl.save_graphs` writes. The format holds arrays and no code."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from dglgcl._graph import (
    check_graph,
    check_size,
    dgl,
    edge_weights,
    edges_of,
    node_types_of,
    relations_of,
    type_of_each_node,
)
from dglgcl._inputs import as_text, collect, flattened, is_heterograph, packed, repeated, whole_numbers, with_type
from dglgcl._utils.dgl_patches import is_cut_short
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import Arrays, edge_arrays, feature_arrays, mask_ids, node_type_arrays, split_arrays
from dglgcl.data.targets import METRIC_OF, as_targets

from .options import ReadOptions

SUFFIXES = (".dgl", ".bin")
_FEATURES, _LABELS = ("feat", "features", "feature", "x"), ("label", "labels", "y", "glabel")
_MASKS = ("train_mask", "val_mask", "test_mask")


def _first(fields: Any, names: tuple[str, ...]) -> torch.Tensor | None:
    return next((fields[name] for name in names if name in fields), None)


def _collection(graphs: list[dgl.DGLGraph]) -> Arrays:
    inputs = collect(graphs)
    pattern, on_edges = inputs.graph.pattern, inputs.edge_features
    arrays = {"indptr": pattern.indptr.numpy(), "indices": pattern.indices.numpy()}
    arrays["graph_sizes"] = np.array([graph.num_nodes() for graph in graphs])
    arrays["edge_rows"] = np.array(sum(graph.num_edges() for graph in graphs))
    if not inputs.structural:
        features = inputs.features.to_dense()
        arrays["features"] = (features.long() if inputs.categorical else features).numpy()
    return arrays | ({} if on_edges is None else {"edge_features": on_edges.numpy()})


def _flat(graph: dgl.DGLGraph) -> tuple[dgl.DGLGraph, Any]:
    """A heterograph's labels and masks belong to some of its types, and the other nodes have none."""
    found = {kind: _first(graph.nodes[kind].data, _FEATURES) for kind in graph.ntypes}
    flat, features = flattened(
        graph, {kind: rows.reshape(len(rows), -1) for kind, rows in found.items() if rows is not None}
    )
    for names, empty in ((_LABELS, torch.nan), *(((name,), 0) for name in _MASKS)):
        parts = {kind: _first(graph.nodes[kind].data, names) for kind in graph.ntypes}
        if len(given := [part for part in parts.values() if part is not None]) > 1 and names == _LABELS:
            raise InputError("several node types have labels; keep those of one")
        if given:
            blank = {kind: torch.full((graph.num_nodes(kind), *given[0].shape[1:]), empty) for kind in parts}
            flat.ndata[names[0]] = torch.cat(
                [(blank[k] if part is None else part).float() for k, part in parts.items()]
            )
    return flat, features


def _one_graph(graph: dgl.DGLGraph, features: Any, options: ReadOptions) -> Arrays:
    size, weights, fields = graph.num_nodes(), edge_weights(graph), graph.ndata
    typed = None if options.relation == "none" else relations_of(graph)
    directed = typed is not None if options.directed is None else options.directed
    edges, relations = torch.stack(edges_of(graph)).numpy(), typed and (typed[0].numpy(), typed[1])
    arrays = edge_arrays(edges, size, None if weights is None else weights.numpy(), relations, directed)
    if features is not None:
        arrays |= feature_arrays(features.reshape(size, -1).float().numpy() if torch.is_tensor(features) else features)
    if "id" in fields and len(fields["id"].unique()) == fields["id"].numel() == size:
        arrays["node_ids"] = whole_numbers(fields["id"], 'ndata["id"]').numpy().ravel()
    if options.bipartite is not False and (types := node_types_of(graph)):
        own = arrays.pop("node_ids", fields.get(dgl.NID, torch.arange(size)).numpy())
        named = getattr(graph, "node_ids", None)
        if repeated(ids := with_type(type_of_each_node(graph), own) if named is None else as_text(named)).any():
            raise InputError(f"two nodes of one type have the same id in ndata[{dgl.NID!r}]")
        arrays |= node_type_arrays(types[0].numpy(), types[1]) | packed("node_names", ids)
    if all(name in fields for name in _MASKS):
        masks = {name: fields[name].numpy().T for name in _MASKS}
        arrays |= split_arrays(*zip(*(mask_ids(masks, name, size) for name in _MASKS), strict=True))
    return arrays


def _label_arrays(labels: torch.Tensor, path: Path, options: ReadOptions) -> Arrays:
    """Training needs no labels, so those that fit no task are passed over."""
    advice = f"add {options.flag('task=regression')}"
    try:
        targets, metric = as_targets(torch.atleast_1d(labels.squeeze()), METRIC_OF[options.task], "they", advice)
    except InputError as error:
        return packed("notes", [f"{path.name}: the labels are left out, as {error}"])
    return {"labels" if targets.ndim == 1 else "properties": targets.numpy(), "metric": np.array(metric)}


def read_dgl_file(path: Path, options: ReadOptions) -> Arrays:
    try:
        if is_cut_short(path):
            raise dgl.DGLError
        graphs, of_graphs = dgl.load_graphs(str(path.resolve()))
    except dgl.DGLError as error:
        raise InputError(f"{path} is damaged, or is not a file from dgl.save_graphs") from error
    if len(graphs) == 1 and is_heterograph(graphs[0]) and not (options.is_literal and graphs[0].is_homogeneous):
        graphs[0], features = _flat(graphs[0])
    else:
        for graph in graphs:
            check_graph(graph)
        features = _first(graphs[0].ndata, _FEATURES) if graphs else None
    check_size(sum(graph.num_nodes() for graph in graphs), 0)
    arrays = _one_graph(graphs[0], features, options) if len(graphs) == 1 else _collection(graphs)
    labels = _first(graphs[0].ndata if len(graphs) == 1 else of_graphs, _LABELS)
    return arrays if labels is None else arrays | _label_arrays(labels, path, options)
