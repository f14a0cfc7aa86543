"""A softmax over each row's entries, of leaky_relu(by_row[i] + by_column[j])."""

import numpy as np
from numba import prange

from .elementary import exp
from .launch import Array, helper, row_share, threaded


@helper
def _leaky(x: np.float32, slope: float) -> np.float32:
    return x if x > 0 else x * np.float32(slope)


@threaded
def attention(
    parts: int, indptr: Array, indices: Array, priors: Array, by_row: Array, by_column: Array, slope: float, out: Array
) -> None:
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            start, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            highest, summed = np.float32(-np.inf), np.float32(0)
            for entry in range(start, end):
                out[entry] = _leaky(by_row[row] + by_column[np.uint32(indices[entry])], slope)
                highest = max(highest, out[entry] if priors[entry] > 0 else highest)
            for entry in range(start, end):
                out[entry] = priors[entry] * exp(min(max(out[entry] - highest, np.float32(-60)), np.float32(0)))
                summed += out[entry]
            scale = np.float32(0 if summed == 0 else 1 / summed)
            for entry in range(start, end):
                out[entry] *= scale


@threaded
def attention_gradient(
    parts: int,
    indptr: Array,
    indices: Array,
    shares: Array,
    by_row: Array,
    by_column: Array,
    slope: float,
    gradient: Array,
    for_logits: Array,
    for_rows: Array,
) -> None:
    for part in prange(parts):
        first, stop = row_share(indptr, part, parts)
        for row in range(first, stop):
            start, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            mean, summed = np.float32(0), np.float32(0)
            for entry in range(start, end):
                mean += shares[entry] * gradient[entry]
            for entry in range(start, end):
                rising = by_row[row] + by_column[np.uint32(indices[entry])] > 0
                for_logits[entry] = shares[entry] * (gradient[entry] - mean) * np.float32(1 if rising else slope)
                summed += for_logits[entry]
            for_rows[row] = summed
