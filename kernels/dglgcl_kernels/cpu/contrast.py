"""The contrastive loss a tile at a time: a product makes the logits, and two passes over them do the rest."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import new_floats
from .dense import product
from .elementary import exp
from .launch import Array, even_share, threaded
from .simd import LANES, load, multiply_add, splat, total

_F = np.float32
_TILE_ELEMENTS = 2**23
_BANDS = 32


@threaded
def _exponentiate(parts: int, tile: Array, scale: float, skip_from: int, row_sums: Array, column_sums: Array) -> None:
    """tile <- exp(scale * tile), with its sums. If skip_from >= 0, entry (r, skip_from + r) counts as zero.

    `column_sums` has one row for each band of the tile, so the order of additions is fixed.
    """
    factor = _F(scale)
    for band in prange(len(column_sums)):
        sums = column_sums[band]
        first, stop = even_share(len(tile), band, len(column_sums))
        for row in range(first, stop):
            line = tile[row]
            skipped = skip_from + row if skip_from >= 0 else -1
            for column in range(len(line)):
                value = exp(line[column] * factor)
                value = _F(0) if np.int32(column) == np.int32(skipped) else value
                line[column] = value
                sums[column] += value
            # A plain sum is ordered one way when it is compiled, and another way when it comes from Numba's cache.
            lanes, ones = splat(_F(0)), splat(_F(1))
            for start in range(0, len(line), LANES):
                lanes = multiply_add(load(line, start, len(line) - start), ones, lanes)
            row_sums[row] = total(lanes)


@threaded
def _weigh(parts: int, tile: Array, row_weights: Array, column_weights: Array) -> None:
    for row in prange(len(tile)):
        weight = row_weights[row]
        for column in range(tile.shape[1]):
            tile[row, column] *= weight + column_weights[column]


def _block(
    a: Tensor,
    b: Tensor,
    scale: float,
    column_share: float,
    with_positive: bool,
    bfloat16: bool,
    gradients: list[Tensor],
    scratch: Tensor,
) -> Tensor:
    size = len(a)
    height = min(size, len(scratch) // size)
    strips = [slice(start, min(start + height, size)) for start in range(0, size, height)]
    row_sums, band_sums = a.new_empty(size), a.new_zeros(_BANDS, size)

    def exponentials(rows: slice) -> Tensor:
        tile = product(a[rows], b.T, scratch[: (rows.stop - rows.start) * size].view(-1, size), False, bfloat16)
        _exponentiate(tile, scale, -1 if with_positive else rows.start, row_sums[rows], band_sums)
        return tile

    for rows in strips:
        tile = exponentials(rows)
    column_sums = band_sums.sum(0)
    logs = torch.lerp(row_sums.log(), column_sums.log(), column_share)
    loss = (logs - scale * torch.linalg.vecdot(a, b)).sum(dtype=torch.float64)
    if gradients:
        row_weights, column_weights = (1 - column_share) / row_sums, column_share / column_sums
        for rows in reversed(strips):  # The last strip is still in `scratch`.
            tile = tile if rows is strips[-1] else exponentials(rows)
            _weigh(tile, row_weights[rows], column_weights)
            tile.diagonal(rows.start).sub_(1)
            product(tile, b, gradients[0][rows], True, bfloat16)
            product(tile.T, a[rows], gradients[1], True, bfloat16)
    return loss


def contrast_blocks(
    a: Tensor,
    b: Tensor,
    scale: float,
    blocks: int,
    column_share: float,
    with_positive: bool,
    bfloat16: bool,
    gradients: list[Tensor],
) -> Tensor:
    """The loss summed over unit rows. `gradients`, unless empty, receives its two gradients over `scale`."""
    largest = -(-len(a) // blocks)
    scratch = new_floats(largest * min(largest, max(64, _TILE_ELEMENTS // largest)), device=a.device)
    pieces = zip(*(tensor.tensor_split(blocks) for tensor in [a, b, *(g.zero_() for g in gradients)]), strict=True)
    options = scale, column_share, with_positive, bfloat16
    losses = [_block(left, right, *options, rest, scratch) for left, right, *rest in pieces]
    return torch.stack(losses).sum()
