"""The cross-view contrastive loss, in memory linear in the batch."""

from typing import Any

import torch
from torch import Tensor

from .cpu import contrast as cpu
from .memory import new_floats
from .rowwise import unit_rows

MIN_TEMPERATURE = 0.02  # Keeps exp(cosine / temperature) far inside float32, so no running maximum is needed.
_TILE_ELEMENTS = 2**23
_BANDS = 32


def _block(
    a: Tensor, b: Tensor, scale: float, symmetric: bool, with_positive: bool, gradients: list[Tensor], scratch: Tensor
) -> Tensor:
    """The loss summed over one block of unit rows. Its gradients, divided by `scale`, are added to `gradients`."""
    size = len(a)
    height = min(size, len(scratch) // size)
    strips = [slice(start, min(start + height, size)) for start in range(0, size, height)]
    row_sums, band_sums = a.new_empty(size), a.new_zeros(_BANDS, size)

    def exponentials(rows: slice) -> Tensor:
        tile = torch.mm(a[rows], b.T, out=scratch[: (rows.stop - rows.start) * size].view(-1, size))
        cpu.exponentiate(tile, scale, -1 if with_positive else rows.start, row_sums[rows], band_sums)
        return tile

    for rows in strips:
        tile = exponentials(rows)
    column_sums = band_sums.sum(0)
    column_share = 0.5 if symmetric else 0.0
    logs = torch.lerp(row_sums.log(), column_sums.log(), column_share)
    loss = (logs - scale * torch.linalg.vecdot(a, b)).sum(dtype=torch.float64)
    if gradients:
        row_weights, column_weights = (1 - column_share) / row_sums, column_share / column_sums
        for rows in reversed(strips):  # The last strip is still in `scratch`.
            tile = tile if rows is strips[-1] else exponentials(rows)
            cpu.weigh(tile, row_weights[rows], column_weights)
            tile.diagonal(rows.start).sub_(1)
            gradients[0][rows].addmm_(tile, b)
            gradients[1].addmm_(tile.T, a[rows])
    return loss


class _Contrast(torch.autograd.Function):
    """The gradients are formed in the forward pass, while each tile is in the cache."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, scale: float, blocks: int, symmetric: bool, positive: bool) -> Tensor:
        gradients = [new_floats(*a.shape).zero_() for _ in (a, b)] if any(ctx.needs_input_grad) else []
        largest = -(-len(a) // blocks)
        scratch = new_floats(largest * min(largest, max(64, _TILE_ELEMENTS // largest)))
        pieces = zip(*(tensor.tensor_split(blocks) for tensor in [a, b, *gradients]), strict=True)
        losses = [_block(left, right, scale, symmetric, positive, rest, scratch) for left, right, *rest in pieces]
        ctx.factor = scale / len(a)
        ctx.save_for_backward(*gradients)
        return (torch.stack(losses).sum() / len(a)).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_a, for_b = (torch.mul(g, gradient * ctx.factor, out=new_floats(*g.shape)) for g in ctx.saved_tensors)
        return for_a, for_b, None, None, None, None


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
) -> Tensor:
    """The mean over i of -C[i, i] + log sum_j exp C[i, j], where C = cos(a_i, b_j) / temperature.

    `a` and `b` are (n, d). Negatives j come from the block of consecutive rows that holds i.
    `symmetric` averages this with the same loss on the transpose of C.
    """
    if a.ndim != 2 or a.shape != b.shape or len(a) < 2:
        raise ValueError(f"the views need one shape (n, d) with n >= 2, not {tuple(a.shape)} and {tuple(b.shape)}")
    if not temperature >= MIN_TEMPERATURE:
        raise ValueError(f"temperature must be at least {MIN_TEMPERATURE}, not {temperature}")
    blocks = count_blocks(len(a), block_size)
    return _Contrast.apply(unit_rows(a), unit_rows(b), 1 / temperature, blocks, symmetric, positive_in_denominator)
