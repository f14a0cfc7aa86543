"""Feature masking and edge dropping. What is masked or dropped is never gathered by a later product."""

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Matrix, SparseMatrix, keep_mask, sent, take_columns, take_rows


def kept_columns(width: int, rate: float, draws: Draws) -> Tensor:
    return draws.subset(width, width - int(rate * width)).sort().values


def mask_features(features: Matrix, nodes: Tensor | None, rate: float, draws: Draws) -> tuple[Matrix, Tensor | None]:
    """The rows of `nodes`, with floor(rate * f) random columns zeroed and no rescaling.

    Dense features come back without those columns, together with the ids of the columns that remain.
    """
    width = features.shape[1]
    kept = sent(kept_columns(width, rate, draws), features.device)
    if len(kept) == width:
        return take_rows(features, nodes), None
    if not isinstance(features, SparseMatrix):
        return take_columns(features, nodes, kept), kept
    rows = features if nodes is None else features.take_rows(nodes)
    is_kept = torch.zeros(width, dtype=torch.bool, device=kept.device).index_fill_(0, kept, True)
    return rows.masked(is_kept.index_select(0, rows.pattern.indices)), None


def drop_features(features: Matrix, rate: float, draws: Draws) -> Matrix:
    """Dropout on single values."""
    if isinstance(features, SparseMatrix):
        return drop_edges(features, rate, draws)
    if rate == 0:
        return features
    features = features.to_dense()
    return (features / (1 - rate)).mul_(
        keep_mask(features.numel(), rate, draws.seed(), features.device).view_as(features)
    )


def drop_edges(graph: SparseMatrix, rate: float, draws: Draws) -> SparseMatrix:
    """Dropout on the weights: each direction on its own, the rest scaled by 1 / (1 - rate)."""
    if rate == 0:
        return graph
    return graph.masked(keep_mask(graph.pattern.num_entries, rate, draws.seed(), graph.device)) * (1 / (1 - rate))
