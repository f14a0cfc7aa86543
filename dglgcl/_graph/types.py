"""Types as `dgl.to_homogeneous` leaves them: a number for each node and edge of one graph. We add their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._utils.errors import InputError

from . import dgl

MAX_RELATIONS = 2**20
MAX_NODE_TYPES = 1000
Typed = tuple[Tensor, tuple[str, ...]]
"""A number for each node or edge, and the name of each number."""


def set_node_types(graph: dgl.DGLGraph, numbers: Tensor, names: Sequence[str]) -> None:
    graph.ndata[dgl.NTYPE], graph.node_type_names = numbers, tuple(names)


def set_relations(graph: dgl.DGLGraph, numbers: Tensor, names: Sequence[str]) -> None:
    graph.edata[dgl.ETYPE], graph.relation_names = numbers, tuple(names)


def _named(numbers: Tensor | None, names: Sequence[str] | None, what: str, most: int) -> Typed | None:
    if numbers is None or not len(numbers):
        return None
    if numbers.ndim != 1 or numbers.is_floating_point() or not 0 <= numbers.min() <= numbers.max() < most:
        raise InputError(f"{what} must be whole numbers from 0, and there may be at most {most:,} of them")
    count = int(numbers.max()) + 1
    if names is not None and len(names) < count:
        raise InputError(f"there are {count:,} {what}, and names for {len(names):,}")
    return numbers.cpu(), tuple(map(str, range(count) if names is None else names))


def node_types_of(graph: Any) -> Typed | None:
    """None unless there are several."""
    numbers = graph.ndata.get(dgl.NTYPE) if isinstance(graph, dgl.DGLGraph) and graph.is_homogeneous else None
    found = _named(numbers, getattr(graph, "node_type_names", None), "node types", MAX_NODE_TYPES)
    return found if found and len(found[1]) > 1 else None


def relations_of(graph: Any) -> Typed | None:
    """The edges of a graph that has relations are directed, even if there is just one."""
    numbers = graph.edata.get(dgl.ETYPE) if isinstance(graph, dgl.DGLGraph) and graph.is_homogeneous else None
    return _named(numbers, getattr(graph, "relation_names", None), "relations", MAX_RELATIONS)


def type_of_each_node(graph: Any) -> NDArray[Any] | None:
    found = node_types_of(graph)
    return None if found is None else np.array(found[1], object)[found[0].numpy()]
