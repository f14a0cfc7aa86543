"""Small subgraphs around nodes, and their Weisfeiler-Lehman labels. This is preparation, and runs on the host.

A graph here is on the CPU and symmetric, with sorted rows and no loops. The work for a root depends on `limit`
and on the logarithm of a degree, so no hub can hold it up.
"""

import torch
from torch import Tensor

from .cpu import subtrees
from .memory import offsets
from .pattern import Pattern


def _members(table: Tensor, num_nodes: int) -> Pattern:
    used = table >= 0
    return Pattern(offsets(used.sum(1)), table[used], num_nodes)


def walk_members(
    graph: Pattern, roots: Tensor, limit: int, walks: int, length: int, p: float, q: float, seed: int
) -> Pattern:
    """A row for each root, with the first `limit` distinct nodes on its node2vec walks of `length` nodes."""
    table = torch.full((len(roots), min(limit, 1 + walks * (length - 1))), -1, dtype=torch.int32)
    subtrees.walk_members(graph, roots.int().contiguous(), walks, length, 1 / p, 1 / q, seed, table)
    return _members(table, graph.num_rows)


def ego_members(graph: Pattern, roots: Tensor, limit: int, hops: int, seed: int) -> Pattern:
    """A row for each root, with the nodes within `hops`. If there are more than `limit`, the last hop is thinned."""
    table = torch.full((len(roots), min(limit, graph.num_rows)), -1, dtype=torch.int32)
    subtrees.ego_members(graph, roots.int().contiguous(), hops, seed, table)
    return _members(table, graph.num_rows)


def subtree_labels(graph: Pattern, members: Pattern, iterations: int) -> Tensor:
    """(entries, iterations + 1) labels of each member, in the subgraph that its row induces.

    A label is a 64-bit hash. It means the same in every subgraph, and differs from those of other iterations.
    """
    labels = torch.empty(members.num_entries, iterations + 1, dtype=torch.int64)
    subtrees.subtree_labels(graph, members, int(members.indptr.diff().max()), labels)
    return labels
