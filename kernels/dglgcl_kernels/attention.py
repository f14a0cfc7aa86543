"""GAT's attention: the gathers, the sum, the LeakyReLU and the softmax of each row, in one kernel."""

from typing import Any

import torch
from torch import Tensor

from .dispatch import backend
from .matrix import SparseMatrix, floats
from .pattern import Pattern

_SLOPE = 0.2


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, priors: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
        shares = torch.empty_like(priors)
        backend.attention(pattern, priors, by_row, by_column, _SLOPE, shares)
        ctx.pattern = pattern
        ctx.save_for_backward(shares, by_row, by_column)
        return shares

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shares, by_row, by_column = ctx.saved_tensors
        for_logits, for_rows = torch.empty_like(shares), torch.empty_like(by_row)
        backend.attention_gradient(
            ctx.pattern, shares, by_row, by_column, _SLOPE, floats(gradient), for_logits, for_rows
        )
        return None, None, for_rows, torch.zeros_like(by_column).index_add_(0, ctx.pattern.indices, for_logits)


def attention(graph: SparseMatrix, by_row: Tensor, by_column: Tensor) -> SparseMatrix:
    """Entry (i, j) in proportion to graph[i, j] * exp(leaky_relu(by_row[i] + by_column[j])), with rows that sum to one.

    The graph's values get no gradient, and a row of zeros stays zero.
    """
    if (*by_row.shape, *by_column.shape) != graph.shape:
        raise ValueError(f"scores of shapes {tuple(by_row.shape)} and {tuple(by_column.shape)} for {graph.shape}")
    return graph.with_values(_Attention.apply(graph.pattern, *map(floats, (graph.values.detach(), by_row, by_column))))
