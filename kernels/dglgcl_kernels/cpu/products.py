"""Sparse-dense products and per-pair dot products."""

import numpy as np
from numba import prange

from .launch import Array, helper, row_share, threaded
from .simd import LANES, load, multiply_add, prefetch, splat, store, total

_AHEAD = 12  # Entries between a prefetch and its use.


@helper
def _prefetch_row(starts: Array, columns: Array, values: Array, row: int) -> None:
    prefetch(columns, starts[row], starts[row + 1] - starts[row])
    prefetch(values, starts[row], starts[row + 1] - starts[row])


@helper
def _add_row(line: Array, weight: float, starts: Array, columns: Array, values: Array, row: int) -> None:
    for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        line[np.uint32(columns[at])] += weight * values[at]


@threaded
def spmm(parts: int, indptr: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    width, last = dense.shape[1], len(indices) - 1
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            for column in range(0, width, LANES):
                left = width - column
                summed = splat(0.0)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(dense, indices[min(entry + _AHEAD, last)] * width + column, left)
                    gathered = load(dense, indices[entry] * width + column, left)
                    summed = multiply_add(splat(values[entry]), gathered, summed)
                store(out, row * width + column, left, summed)


@threaded
def sddmm(parts: int, indptr: Array, indices: Array, by_row: Array, by_column: Array, out: Array) -> None:
    width, last = by_row.shape[1], len(indices) - 1
    ahead = max(2, _AHEAD * LANES // max(width, LANES))
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            for entry in range(indptr[row], indptr[row + 1]):
                here, coming = indices[entry] * width, indices[min(entry + ahead, last)] * width
                summed = splat(0.0)
                for column in range(0, width, LANES):
                    left = width - column
                    prefetch(by_column, coming + column, left)
                    own = load(by_row, row * width + column, left)
                    summed = multiply_add(own, load(by_column, here + column, left), summed)
                out[entry] = total(summed)


@threaded
def sparse_product(
    parts: int, indptr: Array, indices: Array, weights: Array, starts: Array, columns: Array, values: Array, out: Array
) -> None:
    """The product of two sparse matrices, as a dense one."""
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            line = out[row]
            for column in range(len(line)):
                line[column] = 0
            for entry in range(indptr[row], indptr[row + 1]):
                _add_row(line, weights[entry], starts, columns, values, indices[entry])


@threaded
def sparse_dots(
    parts: int, indptr: Array, indices: Array, starts: Array, columns: Array, values: Array, width: int, out: Array
) -> None:
    """Dot products between rows of the sparse matrix (starts, columns, values), for the pairs (indptr, indices)."""
    for part in prange(parts):
        spread = np.zeros(width, np.float32)
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            for own in range(starts[row], starts[row + 1]):
                spread[columns[own]] = values[own]
            for entry in range(indptr[row], indptr[row + 1]):
                _prefetch_row(starts, columns, values, indices[min(entry + 3, len(indices) - 1)])
                other = indices[entry]
                summed = np.float32(0)
                for at in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                    summed += spread[np.uint32(columns[at])] * values[at]
                out[entry] = summed
            for own in range(starts[row], starts[row + 1]):
                spread[columns[own]] = 0


@threaded
def sparse_mix(
    parts: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    starts: Array,
    columns: Array,
    values: Array,
    width: int,
    out: Array,
) -> None:
    """The product of (indptr, indices, weights) with a sparse matrix, at that matrix's own entries only."""
    for part in prange(parts):
        spread = np.zeros(width, np.float32)
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            for own in range(starts[row], starts[row + 1]):
                spread[columns[own]] = 0
            for entry in range(indptr[row], indptr[row + 1]):
                _prefetch_row(starts, columns, values, indices[min(entry + 3, len(indices) - 1)])
                if weights[entry] != 0:
                    _add_row(spread, weights[entry], starts, columns, values, indices[entry])
            for own in range(starts[row], starts[row + 1]):
                out[own] = spread[columns[own]]


@threaded
def row_sums(parts: int, indptr: Array, indices: Array, values: Array, out: Array) -> None:
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            summed = np.float32(0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                summed += values[entry]
            out[row] = summed
