"""Gathers and their gradient. A gather sets `outside` if an id is out of range."""

import numpy as np
from numba import prange

from .launch import Array, even_share, serial, threaded
from .simd import LANES, load, prefetch, prefetch_line, store

_VALUES_AHEAD, _ROWS_AHEAD = 32, 8


@threaded
def gather_values(parts: int, x: Array, ids: Array, out: Array, outside: Array) -> None:
    last = len(ids) - 1
    for part in prange(parts):
        first, stop = even_share(len(ids), part, parts)
        for at in range(first, stop):
            prefetch_line(x, ids[min(at + _VALUES_AHEAD, last)])
            if 0 <= ids[at] < len(x):
                out[at] = x[ids[at]]
            else:
                outside[0] = True


@threaded
def gather_rows(parts: int, x: Array, ids: Array, out: Array, outside: Array) -> None:
    last, width = len(ids) - 1, x.shape[1]
    for part in prange(parts):
        first, stop = even_share(len(ids), part, parts)
        for at in range(first, stop):
            if 0 <= ids[at] < len(x):
                coming = ids[min(at + _ROWS_AHEAD, last)]
                for column in range(0, width, LANES):
                    left = width - column
                    prefetch(x, coming * width + column, left)
                    store(out, at * width + column, left, load(x, ids[at] * width + column, left))
            else:
                outside[0] = True


@serial
def scatter_add(values: Array, ids: Array, sums: Array, width: int) -> None:
    """Both arrays are flat, with rows of `width`."""
    for at in range(len(ids)):
        source, target = np.uint64(at * width), np.uint64(ids[at] * width)
        for column in range(np.uint64(width)):
            sums[target + column] += values[source + column]
