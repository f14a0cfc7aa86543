"""The channel-level contrastive loss: columns are contrasted, so nothing grows with the square of the rows."""

from typing import Any

import torch
from torch import Tensor

from .dense import linear, product
from .rowwise import inverse_sqrt


class _Moments(torch.autograd.Function):
    """a^T b, a^T a, b^T b and both column sums. Autograd would take six products for the gradient, and this four."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(a, b)
        ones = a.new_ones(len(a))
        return product(a.T, b), product(a.T, a), product(b.T, b), ones @ a, ones @ b

    @staticmethod
    def backward(ctx: Any, across: Tensor, within_a: Tensor, within_b: Tensor, *sums: Tensor) -> tuple[Tensor, Tensor]:
        def gradient(own: Tensor, other: Tensor, within: Tensor, between: Tensor, summed: Tensor) -> Tensor:
            return product(other, between, linear(own, within + within.T, summed), add=True)

        a, b = ctx.saved_tensors
        return gradient(a, b, within_a, across.T, sums[0]), gradient(b, a, within_b, across, sums[1])


def _cosines(a: Tensor, b: Tensor, last_layer: tuple[Tensor, Tensor] | None) -> Tensor:
    if last_layer is None:
        products, squares = linear(a.T, b), [x.square().sum(0) for x in (a, b)]
    else:
        across, within_a, within_b, sum_a, sum_b = _Moments.apply(a, b)
        affine = torch.cat([last_layer[0], last_layer[1][None]])

        def times_affine(moment: Tensor, left: Tensor, right: Tensor) -> Tensor:
            """The moment gets a last row and column for a column of ones, which the bias multiplies."""
            last_row = torch.cat([right, right.new_full((1,), len(a))])
            return torch.cat([torch.cat([moment, left[:, None]], 1), last_row[None]]) @ affine

        products = affine.T @ times_affine(across, sum_a, sum_b)
        squares = [(affine * times_affine(m, s, s)).sum(0) for m, s in ((within_a, sum_a), (within_b, sum_b))]
    scale_a, scale_b = map(inverse_sqrt, squares)
    return products * scale_a[:, None] * scale_b


def channel_loss(
    a: Tensor,
    b: Tensor,
    temperature: float = 0.2,
    *,
    positive_in_denominator: bool = False,
    last_layer: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """The mean over i of -2 C[i, i] + log sum_j exp C[i, j] + log sum_j exp C[j, i], for j other than i.

    C[i, j] is the cosine of column i of `a` and column j of `b`, both (n, p), over the temperature.
    `positive_in_denominator` lets j be i and halves the loss. With `last_layer`, a (p, d) weight and its bias, the
    columns are those of that layer's outputs. These are never formed, so the cost is n p^2 instead of n d^2.
    """
    channels = a.shape[-1] if last_layer is None else last_layer[0].shape[1]
    if a.ndim != 2 or a.shape != b.shape or channels < 2:
        raise ValueError(f"the views need one shape and 2 channels or more, not {tuple(a.shape)} and {tuple(b.shape)}")
    logits = _cosines(a, b, last_layer) / temperature
    positive = logits.diagonal()
    if not positive_in_denominator:
        logits = logits.diagonal_scatter(torch.full_like(positive, -torch.inf))
    loss = (logits.logsumexp(1) + logits.logsumexp(0) - 2 * positive).mean()
    return loss / 2 if positive_in_denominator else loss
