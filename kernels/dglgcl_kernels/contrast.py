"""The cross-view contrastive loss, in memory linear in the batch."""

from typing import Any

import torch
from torch import Tensor

from .dispatch import backend
from .memory import new_floats
from .rowwise import unit_rows

_BFLOAT16_FROM = 0.1  # Below this temperature, the rounding of a cosine would show in the logit.
MIN_TEMPERATURE = 0.02  # Keeps exp(cosine / temperature) far inside float32, so no running maximum is needed.


class _Contrast(torch.autograd.Function):
    """The gradients are formed in the forward pass, while the logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, scale: float, blocks: int, symmetric: bool, positive: bool, bfloat16: bool
    ) -> Tensor:
        gradients = [new_floats(*a.shape, device=a.device) for _ in (a, b)] if any(ctx.needs_input_grad) else []
        total = backend.contrast_blocks(a, b, scale, blocks, 0.5 if symmetric else 0.0, positive, bfloat16, gradients)
        ctx.factor = scale / len(a)
        ctx.save_for_backward(*gradients)
        return (total / len(a)).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = gradient * ctx.factor
        for_a, for_b = (torch.mul(g, factor, out=new_floats(*g.shape, device=g.device)) for g in ctx.saved_tensors)
        return for_a, for_b, None, None, None, None, None


def count_blocks(size: int, block_size: int | None) -> int:
    """How many near-equal blocks to cut, so that none is over `block_size` or, above all, has a single row."""
    return 1 if block_size is None else max(1, min(-(-size // block_size), size // 2))


def contrastive_loss(
    a: Tensor,
    b: Tensor,
    temperature: float = 0.2,
    *,
    block_size: int | None = None,
    symmetric: bool = True,
    positive_in_denominator: bool = False,
    bfloat16: bool = True,
) -> Tensor:
    """The mean over i of -C[i, i] + log sum_j exp C[i, j], where C = cos(a_i, b_j) / temperature.

    `a` and `b` are (n, d). Negatives j come from the block of consecutive rows that holds i.
    `symmetric` averages this with the same loss on the transpose of C. With `bfloat16`, products may round their
    factors to that type at temperatures of 0.1 or more.
    """
    if a.ndim != 2 or a.shape != b.shape or len(a) < 2:
        raise ValueError(f"the views need one shape (n, d) with n >= 2, not {tuple(a.shape)} and {tuple(b.shape)}")
    if not temperature >= MIN_TEMPERATURE:
        raise ValueError(f"temperature must be at least {MIN_TEMPERATURE}, not {temperature}")
    blocks, bfloat16 = count_blocks(len(a), block_size), bfloat16 and temperature >= _BFLOAT16_FROM
    return _Contrast.apply(
        unit_rows(a), unit_rows(b), 1 / temperature, blocks, symmetric, positive_in_denominator, bfloat16
    )
