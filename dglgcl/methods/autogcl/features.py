"""A collection as the networks take it: self-loops added, categories as one-hot columns, and degrees appended."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dglgcl._inputs import Inputs, Scaler
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Matrix, Pattern, SparseMatrix

from .settings import Resolved


def input_widths(num_features: int, s: Resolved) -> tuple[int, int]:
    """Of a node's and of an edge's prepared features."""
    degrees = s.max_degree + 1 + (not s.node_categories) if s.level == "graph" and s.max_degree else 0
    return (sum(s.node_categories) or num_features) + degrees, sum(s.edge_categories) or s.edge_columns


def _one_hot(values: Tensor, categories: Sequence[int]) -> SparseMatrix:
    """Its product with a weight is a sum of embeddings. A value that `fit` never saw adds nothing."""
    counts = torch.tensor(categories).to(values.device)
    known = (values >= 0) & (values < counts)
    columns = values.long() * known + counts.cumsum(0) - counts
    return SparseMatrix(Pattern.from_table(columns, sum(categories)), known.view(-1).float())


def _node_features(inputs: Inputs, scaler: Scaler, s: Resolved) -> Matrix:
    if inputs.categorical != bool(s.node_categories):
        raise InputError(f"this model was fitted on {'whole-number' if s.node_categories else 'float'} node features")
    degrees = inputs.graph.pattern.indptr.diff().long()[:, None]
    capped, x = degrees.clamp(max=s.max_degree), scaler(inputs.features)
    if not s.max_degree:
        return _one_hot(x.to_dense(), s.node_categories) if inputs.categorical else x
    if inputs.categorical:
        return _one_hot(torch.cat([x.to_dense(), capped], 1), (*s.node_categories, s.max_degree + 1))
    return torch.cat([x.to_dense(), degrees.float().log1p(), one_hot(capped[:, 0], s.max_degree + 1)], 1)


def prepare_collection(inputs: Inputs, scaler: Scaler, s: Resolved) -> Inputs:
    graph, given, on_entries = inputs.graph.pattern, inputs.edge_features, None
    pattern, positions, _ = graph.union(SparseMatrix.identity(graph.num_rows, graph.device).pattern)
    if s.edge_columns:
        on_entries = torch.zeros(pattern.num_entries, input_widths(0, s)[1], device=graph.device, dtype=torch.float32)
    if on_entries is not None and graph.num_entries:
        if given is None or (given.shape[1], given.is_floating_point()) != (s.edge_columns, not s.edge_categories):
            kind = "whole numbers" if s.edge_categories else "floats"
            raise InputError(f'this model was fitted with {s.edge_columns} {kind} for each edge in edata["feat"]')
        on_entries[positions] = _one_hot(given, s.edge_categories).to_dense() if s.edge_categories else given
    features = _node_features(inputs, scaler, s)
    return replace(inputs, adjacency=SparseMatrix.ones(pattern), features=features, edge_features=on_entries)
