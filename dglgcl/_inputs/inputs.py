"""A user's graph and features, checked and in the form that the kernels take."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from dglgcl._graph import dgl, fingerprint, to_adjacency
from dglgcl._utils.devices import CPU, place
from dglgcl._utils.errors import InputError
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl.structure.local import structural_features
from dglgcl_kernels import Matrix, Pattern, SparseMatrix, sent, take_rows

from .columns import Encoded, TableEncoder, encoded, needs_encoding
from .features import check_features
from .heterographs import flattened, from_pyg_heterograph, is_heterograph, is_pyg_heterograph
from .schema import Names, column_names, graph_ids, in_node_order, node_keys, row_ids
from .types import Types

_T = TypeVar("_T")


def unpacked_graph(graph: Any, features: Any) -> tuple[Any, Any]:
    """One homogeneous graph, and the features that were given or that it carries."""
    if is_heterograph(graph := from_pyg_heterograph(graph) if is_pyg_heterograph(graph) else graph):
        return flattened(graph, features)
    return graph, graph.ndata.get("feat") if features is None and isinstance(graph, dgl.DGLGraph) else features


@dataclass(frozen=True)
class Inputs:
    """What a job is given: one graph, or a collection as one block-diagonal graph, and what it runs with."""

    adjacency: SparseMatrix | None
    features: Matrix
    structural: bool = False
    """Whether the features stand in for ones that were not given."""
    members: Pattern | None = None
    """In a collection, a row for each graph with its nodes, which are consecutive."""
    categorical: bool = False
    """Whether each column of a collection's features holds category numbers."""
    edge_features: Tensor | None = None
    """A row for each entry of `adjacency`."""
    labels: Tensor | None = None
    """A class for each graph, where a method was given some."""
    clusters: Tensor | None = None
    """A block for each node, where the graphs were generated."""
    keys: Tensor | None = None
    """For nodes without features, the ids that its nodes keep when it grows or is cut."""
    feature_names: Names | None = None
    ids: Any = None
    """The user's own, for each row."""
    runtime: Runtime = PLAIN
    types: Types | None = None
    columns: TableEncoder | None = None
    """What made the features, if they come from a table that is not all numbers."""
    cells_digest: Tensor | None = None

    @staticmethod
    def checked(
        graph: dgl.DGLGraph | None, features: Any, device: torch.device = CPU, text_model: str | None = None
    ) -> "Inputs":
        graph, features = unpacked_graph(graph, features)
        features = in_node_order(features, graph) if isinstance(graph, dgl.DGLGraph) else features
        if needs_encoding(features):
            features = encoded(features, None, text_model, device)
        if text_model and not (isinstance(features, Encoded) and "text" in features.encoder.kinds.values()):
            raise InputError(f"the text model {text_model} has nothing to read: no column of the features is text")
        given, types = None if graph is None else to_adjacency(graph, device), Types.of(graph)
        if features is None and given is not None:
            stand_ins = structural_features(given.pattern).to(device)
            return Inputs(given, stand_ins, structural=True, keys=node_keys(graph), ids=graph_ids(graph), types=types)
        about: dict[str, Any] = {"feature_names": column_names(features), "types": types}
        about["ids"] = row_ids(features) if graph is None else None
        if isinstance(features, Encoded):
            about |= {"ids": features.ids, "columns": features.encoder, "cells_digest": features.digest}
            about["feature_names"], features = tuple(features.encoder.kinds), features.rows
        matrix = check_features(features)
        if given is not None:
            if len(given) != len(matrix):
                raise InputError(f"features have {len(matrix)} rows, but the graph has {len(given)} nodes")
            about |= {"ids": graph_ids(graph), "keys": node_keys(graph) if types and types.nodes else None}
        return Inputs(given, place(matrix, device), **about)

    def using(self, runtime: Runtime) -> "Inputs":
        vars(same := replace(self, runtime=runtime))["_memory"] = self._memory
        return same

    @property
    def graph(self) -> SparseMatrix:
        if self.adjacency is None:
            raise InputError("this method needs a graph; SUBLIME or knn_graph can make one from the features")
        return self.adjacency

    @cached_property
    def _memory(self) -> dict[Hashable, tuple[Hashable, Any]]:
        return {}

    def remembered(self, name: Hashable, compute: Callable[[], _T], version: Hashable = None) -> _T:
        """For what a fit, its embedding and its baselines would each compute. Only a name's last version is kept."""
        if name not in self._memory or self._memory[name][0] != version:
            self._memory.pop(name, None)
            self._memory[name] = version, compute()
        return self._memory[name][1]

    def versioned_memory(self) -> dict[Hashable, tuple[Hashable, Any]]:
        """For `take_memory` of other inputs with the same digest."""
        return {name: kept for name, kept in self._memory.items() if kept[0] is not None}

    def take_memory(self, memory: dict[Hashable, tuple[Hashable, Any]]) -> None:
        self._memory.update(memory)

    def digest(self, with_graph: bool) -> Tensor:
        rows = self.features if self.cells_digest is None else self.cells_digest
        compute = partial(fingerprint, rows, self.adjacency if with_graph else None)
        return self.remembered(("digest", with_graph), compute).clone()

    def __len__(self) -> int:
        """The rows of an embedding: nodes, or a collection's graphs."""
        return len(self.features) if self.members is None else self.members.num_rows

    @cached_property
    def _graph_sizes(self) -> Tensor:
        """On the host, each graph's numbers of nodes, of entries and of any sparse features."""
        assert self.members is not None
        starts, sparse = (
            self.members.indptr,
            [one for one in (self.graph, self.features) if isinstance(one, SparseMatrix)],
        )
        return torch.stack([starts, *(one.pattern.indptr[starts] for one in sparse)], 1).cpu().diff(dim=0)

    def take_graphs(self, ids: Tensor) -> "Inputs":
        """Some graphs of a collection, by a few gathers and no loop. With `ids` on the host, it waits for no GPU."""
        assert self.members is not None
        sizes, ids = self._graph_sizes[ids.cpu()].sum(0).tolist(), sent(ids, self.graph.device)
        members, nodes = self.members.take_rows(ids, sizes[0])
        rows, entries = self.graph.pattern.take_rows(nodes, sizes[1])
        local = torch.arange(len(nodes), dtype=torch.int32, device=nodes.device)
        columns = rows.indices + (local - nodes).index_select(0, rows.rows)
        pattern = Pattern(rows.indptr, columns, len(nodes), symmetric=True)
        x = self.features
        return replace(
            self,
            adjacency=SparseMatrix(pattern, self.graph.values.index_select(0, entries)),
            features=x.take_rows(nodes, sizes[2]) if isinstance(x, SparseMatrix) else take_rows(x, nodes),
            members=Pattern(members.indptr, local, len(nodes)),
            edge_features=None if self.edge_features is None else self.edge_features.index_select(0, entries),
            labels=None if self.labels is None else self.labels[ids],
            clusters=None if self.clusters is None else self.clusters.index_select(0, nodes),
        )
