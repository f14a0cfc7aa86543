"""Rows of a matrix with a factor for each row and each column. An empty array of factors stands for ones."""

import numpy as np
from numba import prange

from .launch import Array, helper, row_share, threaded
from .simd import prefetch_line

_AHEAD = 24


@helper
def _factor(factors: Array, at: int) -> np.float32:
    return factors[np.uint64(at)] if len(factors) else np.float32(1)


@helper
def _copy(
    indices: Array, weights: Array, right: Array, own: float, start: int, stop: int, shift: int, ids: Array, out: Array
) -> None:
    last = len(indices) - 1
    for entry in range(start, stop):
        prefetch_line(right, indices[np.uint64(min(entry + _AHEAD, last))])
        column, slot = indices[np.uint64(entry)], np.uint64(entry + shift)
        ids[slot], out[slot] = column, _factor(weights, entry) * (own * _factor(right, column))


@threaded
def rescaled_rows(
    parts: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    left: Array,
    right: Array,
    loops: bool,
    diagonal: float,
    rows: Array,
    starts: Array,
    ids: Array,
    out: Array,
) -> None:
    """The rows are sorted, and a new loop takes its place among the columns."""
    for part in prange(parts):
        first, end = row_share(starts, part, parts)
        for at in range(first, end):
            prefetch_line(indptr, rows[min(at + 8, end - 1)])
            prefetch_line(indices, indptr[rows[min(at + 4, end - 1)]])
            row = rows[at]
            start, stop, own = np.int64(indptr[row]), np.int64(indptr[row + 1]), _factor(left, row)
            shift, middle = starts[at] - start, stop
            if loops or diagonal != 0:
                middle = start + np.searchsorted(indices[start:stop], row)
            _copy(indices, weights, right, own, start, middle, shift, ids, out)
            _copy(indices, weights, right, own, middle, stop, shift + loops, ids, out)
            if loops:
                ids[middle + shift], out[middle + shift] = row, own * _factor(right, row)
            if diagonal != 0 and (loops or (middle < stop and indices[middle] == row)):
                out[middle + shift] += diagonal


@threaded
def rescaled_sums(
    parts: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    left: Array,
    right: Array,
    loops: bool,
    diagonal: float,
    out: Array,
) -> None:
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            summed = np.float64(_factor(right, row)) if loops else 0.0
            if len(weights) or len(right):
                for entry in range(indptr[row], indptr[row + 1]):
                    summed += _factor(weights, entry) * _factor(right, indices[entry])
            else:
                summed += indptr[row + 1] - indptr[row]
            out[row] = _factor(left, row) * summed + diagonal
