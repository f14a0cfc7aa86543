"""after * activation(before * x), with a pair of weights for each column."""

import numpy as np
from numba import prange

from .elementary import tanh
from .launch import Array, even_share, threaded


@threaded
def gate(parts: int, x: Array, before: Array, after: Array, use_tanh: bool, out: Array) -> None:
    for row in prange(len(x)):
        for column in range(x.shape[1]):
            inner = x[row, column] * before[column]
            out[row, column] = after[column] * (tanh(inner) if use_tanh else max(inner, np.float32(0)))


@threaded
def gate_gradient(
    parts: int, x: Array, before: Array, use_tanh: bool, gradient: Array, for_before: Array, for_after: Array
) -> None:
    """The outputs have one row for each band of rows. `for_before` still lacks the factor `after`."""
    for band in prange(len(for_before)):
        first, stop = even_share(len(x), band, len(for_before))
        before_sums, after_sums = for_before[band], for_after[band]
        for row in range(first, stop):
            values, incoming = x[row], gradient[row]
            for column in range(len(values)):
                inner = values[column] * before[column]
                active = tanh(inner) if use_tanh else max(inner, np.float32(0))
                slope = np.float32(1) - active * active if use_tanh else np.float32(inner > 0)
                before_sums[column] += incoming[column] * slope * values[column]
                after_sums[column] += incoming[column] * active
