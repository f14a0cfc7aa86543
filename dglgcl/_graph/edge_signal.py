"""How much the features say about the edges. Some defaults follow it."""

from collections.abc import Callable

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Matrix, Pattern, SparseMatrix, sddmm, take_rows, unit_rows

_PAIR_SAMPLE = 16_384


def sample_edges(graph: SparseMatrix, draws: Draws) -> tuple[Tensor, Tensor]:
    edges = draws.subset(graph.pattern.num_entries, _PAIR_SAMPLE).to(graph.pattern.indptr)
    return graph.pattern.rows_of(edges), graph.pattern.indices[edges].long()


def _cosines(features: Matrix, scale: Callable[[Matrix], Matrix], sources: Tensor, targets: Tensor) -> Tensor:
    nodes, local = torch.stack([sources, targets]).unique(return_inverse=True)
    pairs = Pattern.from_pairs(local[0], local[1], (len(nodes), len(nodes)))[0]
    return sddmm(pairs, unit_rows(scale(take_rows(features, nodes))))


def edge_signal(graph: SparseMatrix, features: Matrix, scale: Callable[[Matrix], Matrix] = lambda x: x) -> float:
    """2 AUC - 1 of the cosine as a test for edges: zero where features say nothing about the structure."""
    draws = Draws(0, "agreement")
    sources, targets = sample_edges(graph, draws)
    shuffle = draws.permutation(len(sources)).to(graph.device)  # Keeps the degrees, which alone can predict edges.
    distinct = sources != targets[shuffle]
    if not distinct.any():
        return 0.0
    on_edges = _cosines(features, scale, sources, targets)
    by_chance = _cosines(features, scale, sources[distinct], targets[shuffle][distinct]).sort().values
    below = torch.searchsorted(by_chance, on_edges - 1e-6) + torch.searchsorted(by_chance, on_edges + 1e-6)
    return float(below.double().mean()) / len(by_chance) - 1
