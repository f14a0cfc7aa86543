"""From a DGL heterograph to one graph with types, and one table of features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dglgcl._graph import check_size, dgl, set_node_types, set_relations
from dglgcl._utils.errors import InputError
from dglgcl._utils.node_ids import as_node_ids, with_type

from .columns import as_table
from .schema import id_texts, in_node_order

_UNNAMED = ["_E"]


def is_heterograph(graph: Any) -> bool:
    """One relation is enough if it has a name, as its edges then have a direction."""
    return isinstance(graph, dgl.DGLGraph) and (not graph.is_homogeneous or graph.etypes != _UNNAMED)


def is_pyg_heterograph(data: Any) -> bool:
    return hasattr(data, "node_items")


def from_pyg_heterograph(data: Any) -> dgl.DGLGraph:
    if not data.edge_types or any("edge_index" not in edges for edges in data.edge_stores):
        raise InputError("a HeteroData needs an edge_index for each of its edge types, and at least one")
    ends = {relation: tuple(edges.edge_index.cpu()) for relation, edges in data.edge_items()}
    try:
        graph = dgl.heterograph(ends, {kind: nodes.num_nodes for kind, nodes in data.node_items()})
    except (dgl.DGLError, KeyError, TypeError) as error:
        raise InputError(f"each node type of a HeteroData needs x or num_nodes to cover its edges: {error}") from error
    for kind, nodes in data.node_items():
        if "x" in nodes:
            graph.nodes[kind].data["feat"] = nodes.x.cpu().to_dense()
    for relation, edges in data.edge_items():
        if "edge_weight" in edges:
            graph.edges[relation].data["w"] = edges.edge_weight.cpu()
    return graph


def _joined_features(features: Mapping[str, Any], counts: dict[str, int]) -> pa.Table | None:
    """Each type has columns of its own, which are empty for the other nodes."""
    tables = []
    for kind, count in counts.items():
        rows = in_node_order(features.get(kind), None)
        table = pa.table({"": pa.nulls(count)}) if rows is None else as_table(rows)
        if len(table) != count:
            raise InputError(f"the features of {kind!r} have {len(table)} rows, but it has {count} nodes")
        tables.append(table.rename_columns([name and f"{kind}: {name}" for name in table.column_names]))
    joined = pa.concat_tables(tables, promote_options="default")
    return joined.select(named) if (named := [name for name in joined.column_names if name]) else None


def flattened(graph: dgl.DGLGraph, features: Any = None) -> tuple[dgl.DGLGraph, Any]:
    """The nodes go type by type, in the order of `graph.ntypes`. `features` may be a dictionary by type."""
    counts = {kind: graph.num_nodes(kind) for kind in graph.ntypes}
    check_size(graph.num_nodes(), graph.num_edges())
    starts = dict(zip(counts, np.cumsum([0, *counts.values()]).tolist(), strict=False))
    ends, weights, names = [], [], []
    for source, name, target in graph.canonical_etypes:
        sources, targets = graph.edges(etype=(relation := (source, name, target)), order="eid")
        ends.append(torch.stack([sources.cpu() + starts[source], targets.cpu() + starts[target]]))
        fields = graph.edges[relation].data
        weights.append(fields.get("w", fields.get("weight", torch.ones(len(sources)))).cpu().float())
        names.append(name if graph.etypes.count(name) == 1 else " ".join(relation))
    flat = dgl.graph(tuple(torch.cat(ends, 1)), num_nodes=graph.num_nodes())
    set_relations(flat, torch.repeat_interleave(torch.tensor([part.shape[1] for part in ends])), names)
    if any(part.numel() != pairs.shape[1] for part, pairs in zip(weights, ends, strict=True)):
        raise InputError('edata["w"] needs one weight for each edge')
    if ((joined := torch.cat([part.reshape(-1) for part in weights])) != 1).any():
        flat.edata["w"] = joined
    if features is None:
        features = {kind: graph.nodes[kind].data.get("feat") for kind in counts}
    elif isinstance(features, Mapping) and (unknown := features.keys() - counts.keys()):
        raise InputError(f"there are features for {min(unknown)!r}, but the node types are {', '.join(counts)}")
    if len(counts) == 1:
        flat.node_ids = getattr(graph, "node_ids", None)
        return flat, features.get(graph.ntypes[0]) if isinstance(features, Mapping) else features
    set_node_types(flat, torch.repeat_interleave(torch.tensor([*counts.values()])), list(counts))
    own = {kind: graph.nodes[kind].data.get(dgl.NID, np.arange(count)) for kind, count in counts.items()}
    flat.node_ids = as_node_ids(pa.concat_arrays([with_type(kind, id_texts(ids)) for kind, ids in own.items()]))
    return flat, _joined_features(features, counts) if isinstance(features, Mapping) else features
