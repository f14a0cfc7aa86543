"""A user's graph and features, checked and in the form that the kernels take."""

from dataclasses import dataclass
from typing import Any

import dgl
import torch

from dglgcl_kernels import Matrix, SparseMatrix

from ..devices import CPU, place
from ..errors import InputError
from ..features import check_features
from ..graphs import to_adjacency
from ..structure import structural_features


@dataclass(frozen=True)
class Inputs:
    adjacency: SparseMatrix | None
    features: Matrix
    structural: bool = False
    """Whether the features were computed from the graph, because none were given."""

    @staticmethod
    def checked(graph: dgl.DGLGraph | None, features: Any, device: torch.device = CPU) -> "Inputs":
        if features is None and isinstance(graph, dgl.DGLGraph) and graph.is_homogeneous:
            features = graph.ndata.get("feat")
        if features is None and graph is not None:
            adjacency = to_adjacency(graph, device)
            return Inputs(adjacency, structural_features(adjacency.pattern).to(device), structural=True)
        matrix = check_features(features)
        if isinstance(graph, dgl.DGLGraph) and graph.num_nodes() != len(matrix):
            raise InputError(f"features have {len(matrix)} rows, but the graph has {graph.num_nodes()} nodes")
        return Inputs(None if graph is None else to_adjacency(graph, device), place(matrix, device))
