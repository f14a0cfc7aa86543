"""Batch normalisation in two passes each way. Column sums go by fixed bands of rows, so threads change no bit."""

import numpy as np
from numba import prange

from .launch import Array, even_share, helper, threaded

_BANDS = 16
_ROWS_IN_FLOAT32 = 256


@helper
def _total(sums: Array, which: int, column: int) -> float:
    summed = 0.0
    for band in range(len(sums)):
        summed += sums[band, which, column]
    return summed


@helper
def _flush(partial: Array, sums: Array) -> None:
    for which in range(2):
        for column in range(partial.shape[1]):
            sums[which, column] += partial[which, column]
            partial[which, column] = 0


@threaded
def batch_norm(
    parts: int,
    x: Array,
    bias: Array,
    scale: Array,
    shift: Array,
    relu: bool,
    epsilon: float,
    moments: Array,
    out: Array,
) -> None:
    """x becomes v. Sums are taken around the first row, so that a large mean does not swamp the variance."""
    size, width = x.shape
    floor, sums = np.float32(0 if relu else -np.inf), np.empty((_BANDS, 2, width))
    origin, factors = np.empty(width, np.float32), np.empty(width, np.float32)
    for column in range(width):
        origin[column] = max(x[0, column] + bias[column], floor) if size else 0
    for band in prange(_BANDS):
        first, stop = even_share(size, band, _BANDS)
        partial = np.zeros((2, width), np.float32)
        sums[band], plain, squares = 0, partial[0], partial[1]
        for row in range(first, stop):
            line = x[row]
            for column in range(width):
                value = line[column] + bias[column]
                line[column] = floor if value < floor else value
            for column in range(width):
                offset = line[column] - origin[column]
                plain[column] += offset
                squares[column] += offset * offset
            if row % _ROWS_IN_FLOAT32 == 0 or row == stop - 1:
                _flush(partial, sums[band])
    for column in range(width):
        mean = _total(sums, 0, column) / max(size, 1)
        variance = max(_total(sums, 1, column) / max(size, 1) - mean * mean, 0.0)
        moments[0, column], moments[1, column] = origin[column] + mean, variance
        factors[column] = scale[column] / np.sqrt(variance + epsilon)
    for row in prange(size):
        line, result, means = x[row], out[row], moments[0]
        for column in range(width):
            result[column] = (line[column] - means[column]) * factors[column] + shift[column]


@threaded
def batch_norm_gradient(
    parts: int,
    v: Array,
    scale: Array,
    moments: Array,
    relu: bool,
    epsilon: float,
    gradient: Array,
    for_x: Array,
    for_vectors: Array,
) -> None:
    """`for_vectors` gets a row each for the bias, the scale and the shift."""
    size, width = v.shape
    floor, sums, means = np.float32(0 if relu else -np.inf), np.empty((_BANDS, 2, width)), moments[0]
    terms = np.empty((3, width), np.float32)
    for band in prange(_BANDS):
        first, stop = even_share(size, band, _BANDS)
        partial = np.zeros((2, width), np.float32)
        sums[band], plain, products = 0, partial[0], partial[1]
        for row in range(first, stop):
            line, incoming = v[row], gradient[row]
            for column in range(width):
                plain[column] += incoming[column]
                products[column] += incoming[column] * (line[column] - means[column])
            if row % _ROWS_IN_FLOAT32 == 0 or row == stop - 1:
                _flush(partial, sums[band])
    for column in range(width):
        inverse = 1 / np.sqrt(moments[1, column] + epsilon)
        for_vectors[1, column], for_vectors[2, column] = _total(sums, 1, column) * inverse, _total(sums, 0, column)
        terms[0, column], terms[1, column] = scale[column] * inverse, for_vectors[2, column] / max(size, 1)
        terms[2, column] = for_vectors[1, column] * inverse / max(size, 1)
    for band in prange(_BANDS):
        first, stop = even_share(size, band, _BANDS)
        factors, centres, slopes, for_bias = terms[0], terms[1], terms[2], np.zeros(width, np.float32)
        for row in range(first, stop):
            line, incoming, passed = v[row], gradient[row], for_x[row]
            for column in range(width):
                whole = incoming[column] - centres[column] - slopes[column] * (line[column] - means[column])
                passed[column] = whole * (factors[column] if line[column] > floor else np.float32(0))
            for column in range(width):
                for_bias[column] += passed[column]
        sums[band, 0] = for_bias
    for column in range(width):
        for_vectors[0, column] = _total(sums, 0, column)
