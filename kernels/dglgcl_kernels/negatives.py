"""Random nodes that are not a node's neighbours."""

import torch
from torch import Tensor

from .dispatch import backend
from .memory import new_ids
from .pattern import Pattern

_TRIES = 8


def sample_non_neighbors(
    graph: Pattern, nodes: Tensor, starts: Tensor, count: int, pool: Tensor, seed: int
) -> tuple[Tensor, Tensor]:
    """`count` uniform positions in `pool`; those from starts[r] to starts[r + 1] hold non-neighbours of nodes[r].

    Such a node is neither nodes[r] nor in its row of `graph`, which has sorted rows. Also returns whether each draw
    found one, within eight tries. A draw depends on the seed, the node and its place in the row alone.
    """
    if len(nodes) != len(starts) - 1 or not len(pool):
        raise ValueError(f"{len(nodes)} nodes for {len(starts) - 1} rows, and a pool of {len(pool)}")
    positions = new_ids(count, pool.device)
    found = torch.empty_like(positions, dtype=torch.bool)
    nodes, pool = nodes.int().contiguous(), pool.int().contiguous()
    backend.sample_non_neighbors(graph, nodes, Pattern(starts, positions, len(pool)), pool, seed, _TRIES, found)
    return positions, found
