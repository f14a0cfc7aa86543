"""The two passes over a tile of logits that the contrastive loss needs between its matrix products."""

import numpy as np
from numba import prange

from .elementary import exp
from .launch import Array, even_share, threaded

_F = np.float32


@threaded
def exponentiate(parts: int, tile: Array, scale: float, skip_from: int, row_sums: Array, column_sums: Array) -> None:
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
            summed = _F(0)
            for column in range(len(line)):
                value = exp(line[column] * factor)
                value = _F(0) if np.int32(column) == np.int32(skipped) else value
                line[column] = value
                sums[column] += value
                summed += value
            row_sums[row] = summed


@threaded
def weigh(parts: int, tile: Array, row_weights: Array, column_weights: Array) -> None:
    for row in prange(len(tile)):
        weight = row_weights[row]
        for column in range(tile.shape[1]):
            tile[row, column] *= weight + column_weights[column]
