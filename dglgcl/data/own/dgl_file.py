"""What `dgl.save_graphs` writes. The format holds arrays and no code."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from dglgcl._graph import check_graph, check_size, dgl, edge_weights, edges_of
from dglgcl._inputs import collect, whole_numbers
from dglgcl._utils.dgl_patches import is_cut_short
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import Arrays, feature_arrays, graph_arrays, mask_ids, split_arrays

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


def _one_graph(graph: dgl.DGLGraph) -> Arrays:
    size, weights, fields = graph.num_nodes(), edge_weights(graph), graph.ndata
    arrays = graph_arrays(torch.stack(edges_of(graph)).numpy(), size, None if weights is None else weights.numpy())
    if (features := _first(fields, _FEATURES)) is not None:
        arrays |= feature_arrays(features.reshape(size, -1).float().numpy())
    if "id" in fields and len(fields["id"].unique()) == fields["id"].numel() == size:
        arrays["node_ids"] = whole_numbers(fields["id"], 'ndata["id"]').numpy().ravel()
    if all(name in fields for name in _MASKS):
        masks = {name: fields[name].numpy().T for name in _MASKS}
        arrays |= split_arrays(*zip(*(mask_ids(masks, name, size) for name in _MASKS), strict=True))
    return arrays


def read_dgl_file(path: Path) -> Arrays:
    try:
        if is_cut_short(path):
            raise dgl.DGLError
        graphs, of_graphs = dgl.load_graphs(str(path.resolve()))
    except dgl.DGLError as error:
        raise InputError(f"{path} is damaged, or is not a file from dgl.save_graphs") from error
    for graph in graphs:
        check_graph(graph)
    check_size(sum(graph.num_nodes() for graph in graphs), 0)
    arrays = _one_graph(graphs[0]) if len(graphs) == 1 else _collection(graphs)
    labels = _first(graphs[0].ndata if len(graphs) == 1 else of_graphs, _LABELS)
    if labels is None or (labels := labels.squeeze()).ndim != 1 or (labels.nan_to_num() % 1 != 0).any():
        return arrays
    return arrays | {"labels": labels.nan_to_num(-1).long().numpy()}
