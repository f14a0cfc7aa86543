"""Dense products. torch's MKL leaves AVX-512 unused on AMD's processors, and there this tile is twice as fast."""

import functools

import llvmlite.binding
import numpy as np
import torch
from numba import prange
from torch import Tensor

from .launch import Array, even_share, helper, threaded
from .simd import LANES, load, multiply_add, splat, store

_HEIGHT = 6  # Rows of a tile, whose sums then fill 24 of the 32 registers.
_DEPTH, _ROWS = 128, 384  # So that a piece of each factor stays in the first and the second cache.
_PITCH = _ROWS + 16  # Not a power of two, whose rows would all compete for the same lines of the cache.
_LEAST_WORK, _LEAST_WIDTH = 2**21, 40


@helper
def _tile(
    a: Array,
    at: int,
    across: int,
    down: int,
    count: int,
    b: Array,
    depth: int,
    out: Array,
    to: int,
    width: int,
    left: int,
    add: bool,
) -> None:
    """Up to six rows, from `a[at]`, times a packed panel. Rows past `count` repeat the last one, and are not stored."""
    a1, a2, a3 = at + min(1, count - 1) * down, at + min(2, count - 1) * down, at + min(3, count - 1) * down
    a4, a5 = at + min(4, count - 1) * down, at + min(5, count - 1) * down
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0)
    for step in range(depth):
        row, shift = load(b, step * LANES, LANES), step * across
        s0 = multiply_add(splat(a[np.uint64(at + shift)]), row, s0)
        s1 = multiply_add(splat(a[np.uint64(a1 + shift)]), row, s1)
        s2 = multiply_add(splat(a[np.uint64(a2 + shift)]), row, s2)
        s3 = multiply_add(splat(a[np.uint64(a3 + shift)]), row, s3)
        s4 = multiply_add(splat(a[np.uint64(a4 + shift)]), row, s4)
        s5 = multiply_add(splat(a[np.uint64(a5 + shift)]), row, s5)
    _put(out, to, left, s0, add)
    if count > 1:
        _put(out, to + width, left, s1, add)
    if count > 2:
        _put(out, to + 2 * width, left, s2, add)
    if count > 3:
        _put(out, to + 3 * width, left, s3, add)
    if count > 4:
        _put(out, to + 4 * width, left, s4, add)
    if count > 5:
        _put(out, to + 5 * width, left, s5, add)


@helper
def _put(out: Array, at: int, left: int, sums: Array, add: bool) -> None:
    store(out, at, left, multiply_add(splat(1.0), load(out, at, left), sums) if add else sums)


@helper
def _copy(source: Array, at: int, pitch: int, rows: int, length: int, target: Array, target_pitch: int) -> None:
    for row in range(rows):
        for start in range(0, length, LANES):
            store(target, row * target_pitch + start, LANES, load(source, at + row * pitch + start, length - start))


@threaded
def _product(parts: int, a: Array, down: int, across: int, b: Array, out: Array, add: bool) -> None:
    """Entry (i, j) of the left factor is a[i * down + j * across]. One of the two steps is 1."""
    (height, width), depth = out.shape, len(b)
    for part in prange(parts):
        first, stop = even_share(height, part, parts)
        spare = np.empty(_DEPTH * (LANES + _PITCH) + 16, np.float32)
        panel = spare[16 - np.int64(spare.ctypes.data) // 4 % 16 :]
        turned = panel[_DEPTH * LANES :]
        for top in range(first, stop, _ROWS):
            rows = min(_ROWS, stop - top)
            for start in range(0, depth, _DEPTH):
                steps, piece, at, pitch = min(_DEPTH, depth - start), a, top * down + start * across, across
                if across != 1:
                    _copy(a, at, across, steps, rows, turned, _PITCH)
                    piece, at, pitch = turned, 0, _PITCH
                for column in range(0, width, LANES):
                    left, adds = width - column, add or start > 0
                    _copy(b, start * width + column, width, steps, min(left, LANES), panel, LANES)
                    for row in range(0, rows, _HEIGHT):
                        to = (top + row) * width + column
                        _tile(piece, at + row * down, pitch, down, rows - row, panel, steps, out, to, width, left, adds)


@functools.cache
def _beats_the_library() -> bool:
    host = llvmlite.binding
    return host.get_host_cpu_name().startswith("znver") and host.get_host_cpu_features().get("avx512f", False)


def by_tiles(a: Tensor, b: Tensor, out: Tensor, add: bool) -> Tensor:
    a = a if 1 in a.stride() else a.contiguous()
    down, across = a.stride()
    flat = a.detach().as_strided([(len(a) - 1) * down + (a.shape[1] - 1) * across + 1], [1])
    _product(flat, down, across, b.contiguous(), out, add)
    return out


def product(a: Tensor, b: Tensor, out: Tensor, add: bool = False) -> Tensor:
    (height, depth), width = a.shape, b.shape[1]
    fits = a.dtype == b.dtype == out.dtype == torch.float32 and (depth, height, width) == (b.shape[0], *out.shape)
    if fits and out.is_cpu and height * depth * width >= _LEAST_WORK and _beats_the_library():
        if width >= _LEAST_WIDTH and height >= 4 * _HEIGHT and out.is_contiguous():
            return by_tiles(a, b, out, add)
        if depth > _DEPTH * 8 and a.stride(0) == 1:  # The gradient of a narrow layer, where the library is slowest.
            turned = by_tiles(b.T, a.T, out.new_empty(width, height), False).T
            return out.add_(turned) if add else out.copy_(turned)
    return out.addmm_(a, b) if add else torch.mm(a, b, out=out)
