"""Single-pass operations on the rows of a dense matrix."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .hashing import mix, mix32, uniform
from .launch import Array, even_share, threaded
from .simd import LANES, prefetch


@threaded
def relu_dropout(parts: int, x: Array, bias: Array, bias_scales: Array, rate: float, seed: int) -> None:
    bound, scale = np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for row in prange(len(x)):
        key, line, share = np.uint32(mix(seed, np.int64(row))), x[row], bias_scales[row]
        for column in range(len(line)):
            value = line[column] + share * bias[column]
            dropped = (value <= 0) | (mix32(key, column) < bound)
            line[column] = np.float32(0) if dropped else value * scale


@threaded
def relu_dropout_gradient(
    parts: int,
    output: Array,
    bias: Array,
    bias_scales: Array,
    gradient: Array,
    rate: float,
    for_x: Array,
    for_bias: Array,
    for_scales: Array,
) -> None:
    """`for_bias` has one row for each band of rows."""
    scale = np.float32(1 / (1 - rate))
    for band in prange(len(for_bias)):
        first, stop = even_share(len(output), band, len(for_bias))
        sums = for_bias[band]
        for row in range(first, stop):
            line, along, share = for_x[row], np.float32(0), bias_scales[row]
            for column in range(len(line)):
                scaled = gradient[row, column] * scale
                line[column] = scaled if output[row, column] > 0 else np.float32(0)
            for column in range(len(line)):
                sums[column] += share * line[column]
                along += bias[column] * line[column]
            for_scales[row] = along


@threaded
def unit_rows(parts: int, x: Array, out: Array, scales: Array) -> None:
    for row in prange(len(x)):
        squares = 0.0
        for column in range(x.shape[1]):
            squares += np.float64(x[row, column]) ** 2
        scale = np.float32(0 if squares < 1e-60 else 1 / np.sqrt(squares))
        scales[row] = scale
        for column in range(x.shape[1]):
            out[row, column] = x[row, column] * scale


@threaded
def unit_rows_gradient(parts: int, unit: Array, scales: Array, gradient: Array, out: Array) -> None:
    for row in prange(len(unit)):
        along = np.float32(0)
        for column in range(unit.shape[1]):
            along += unit[row, column] * gradient[row, column]
        scale = scales[row]
        for column in range(unit.shape[1]):
            out[row, column] = (gradient[row, column] - along * unit[row, column]) * scale


@threaded
def _take_columns(parts: int, x: Array, rows: Array, columns: Array, out: Array) -> None:
    for at in prange(len(rows)):
        coming = rows[np.minimum(np.int64(at) + 6, len(rows) - 1)] * x.shape[1]
        for start in range(0, x.shape[1], LANES):
            prefetch(x, coming + start, x.shape[1] - start)
        source = x[rows[at]]
        for column in range(len(columns)):
            out[at, column] = source[np.uint32(columns[column])]


def take_columns(x: Tensor, rows: Tensor | None, columns: Tensor, out: Tensor) -> None:
    rows = (torch.arange(len(x)) if rows is None else rows).int().contiguous()
    for ids, size in zip((rows, columns), x.shape, strict=True):
        if len(ids) and not 0 <= ids.min() <= ids.max() < size:
            raise IndexError(f"an index is outside the shape {tuple(x.shape)}")
    _take_columns(x, rows, columns.int().contiguous(), out)


@threaded
def keep_mask(parts: int, rate: float, seed: int, out: Array) -> None:
    for at in prange(len(out)):
        out[at] = uniform(seed, np.int64(at)) >= rate
