"""v where it is positive, and else slopes * v or exp(v) - 1, for v = x + bias."""

import numpy as np
from numba import prange

from .elementary import exp
from .launch import Array, even_share, helper, threaded

_F = np.float32


@helper
def _expm1(x: np.float32) -> np.float32:
    """For x <= 0. Near zero the difference cancels, so a series takes over."""
    return x + x * x * (_F(1 / 2) + x * _F(1 / 6)) if x > _F(-0.02) else exp(max(x, _F(-30))) - _F(1)


@threaded
def rectify(parts: int, x: Array, bias: Array, slopes: Array, exponential: bool, out: Array) -> None:
    for row in prange(len(x)):
        line, result = x[row], out[row]
        if exponential:  # In place. The loop vectorises only if it names a single array.
            for column in range(len(line)):
                value = line[column] + bias[column]
                line[column] = _expm1(value) if value <= 0 else value
            continue
        for column in range(len(line)):
            value = line[column] + bias[column]
            result[column] = slopes[column] * value if value <= 0 else value


@threaded
def rectify_gradient(
    parts: int,
    x: Array,
    bias: Array,
    slopes: Array,
    exponential: bool,
    gradient: Array,
    for_x: Array,
    for_bias: Array,
    for_slopes: Array,
) -> None:
    """`for_bias` and `for_slopes` have one row for each band of rows. For ELU, `x` is the output."""
    for band in prange(len(for_bias)):
        first, stop = even_share(len(x), band, len(for_bias))
        bias_sums, slope_sums = for_bias[band], for_slopes[band]
        for row in range(first, stop):
            line, incoming, passed = x[row], gradient[row], for_x[row]
            for column in range(len(line)):
                value = line[column] + (_F(0) if exponential else bias[column])
                below = value + _F(1) if exponential else slopes[column]
                passed[column] = incoming[column] * (below if value <= 0 else _F(1))
            for column in range(len(line)):
                bias_sums[column] += passed[column]
            for column in range(0 if exponential else len(line)):
                slope_sums[column] += incoming[column] * min(line[column] + bias[column], _F(0))
