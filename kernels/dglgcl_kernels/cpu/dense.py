"""Dense products. torch's MKL leaves AVX-512 unused on AMD's processors, and there this tile is twice as fast.

In bfloat16 a lane holds two steps of the sum, half a piece apart, so the same tile does twice the work.
"""

import functools

import llvmlite.binding
import numpy as np
import torch
from numba import prange
from torch import Tensor

from .launch import Array, even_share, helper, threaded
from .simd import LANES, load, multiply_add, multiply_add_pairs, paired, prefetch, splat, store

_HEIGHT = 6  # Rows of a tile, whose sums then fill 24 of the 32 registers.
_DEPTH, _ROWS = 128, 384  # So that a piece of each factor stays in the first and the second cache.
_PITCH = _ROWS + 16  # Not a power of two, whose rows would all compete for the same lines of the cache.
_LEAST_WORK, _LEAST_WIDTH = 2**21, 32
_AHEAD = 6


@helper
def _add_products(value: float, row: Array, sums: Array, halves: bool) -> Array:
    return multiply_add_pairs(splat(value), row, sums) if halves else multiply_add(splat(value), row, sums)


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
    halves: bool,
) -> None:
    """Up to six rows, from `a[at]`, times a packed panel. Rows past `count` repeat the last one, and are not stored."""
    a1, a2, a3 = at + min(1, count - 1) * down, at + min(2, count - 1) * down, at + min(3, count - 1) * down
    a4, a5 = at + min(4, count - 1) * down, at + min(5, count - 1) * down
    for line in range(_HEIGHT):
        prefetch(out, to + line * width, left)
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0)
    for step in range(depth):
        row, shift = load(b, step * LANES, LANES), step * across
        s0 = _add_products(a[np.uint64(at + shift)], row, s0, halves)
        s1 = _add_products(a[np.uint64(a1 + shift)], row, s1, halves)
        s2 = _add_products(a[np.uint64(a2 + shift)], row, s2, halves)
        s3 = _add_products(a[np.uint64(a3 + shift)], row, s3, halves)
        s4 = _add_products(a[np.uint64(a4 + shift)], row, s4, halves)
        s5 = _add_products(a[np.uint64(a5 + shift)], row, s5, halves)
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
def _pack(
    source: Array, at: int, pitch: int, shape: tuple[int, int], half: tuple[int, int], target: Array, target_pitch: int
) -> None:
    """Copy a block. If `half` is a shift in rows or in columns, each value is paired with the one that far on."""
    rows, length = half[0] or shape[0], half[1] or shape[1]
    for row in range(rows):
        for start in range(0, shape[1], LANES):
            prefetch(source, at + (row + _AHEAD) * pitch + start, shape[1] - start)
            if half[0]:
                prefetch(source, at + (row + half[0] + _AHEAD) * pitch + start, shape[1] - start)
        for start in range(0, length, LANES):
            here = at + row * pitch + start
            values = load(source, here, length - start)
            if half[0] or half[1]:
                left = shape[1] - half[1] - start if row + half[0] < shape[0] else 0
                values = paired(values, load(source, here + half[0] * pitch + half[1], left))
            store(target, row * target_pitch + start, LANES, values)


@threaded
def _product(parts: int, a: Array, down: int, across: int, b: Array, out: Array, add: bool, halves: bool) -> None:
    """Entry (i, j) of the left factor is a[i * down + j * across]. One of the two steps is 1."""
    (height, width), depth, most = out.shape, len(b), _DEPTH * (1 + halves)
    for part in prange(parts):
        first, stop = even_share(height, part, parts)
        spare = np.empty(_DEPTH * LANES + (_DEPTH + 16) * _PITCH + 16, np.float32)
        panel = spare[16 - np.int64(spare.ctypes.data) // 4 % 16 :]
        packed = panel[_DEPTH * LANES :]
        for top in range(first, stop, _ROWS):
            rows = min(_ROWS, stop - top)
            for start in range(0, depth, most):
                steps, at = min(most, depth - start), top * down + start * across
                half = (steps + 1) // 2 * halves
                piece, along, pitch = a, 1, down
                if across != 1:
                    _pack(a, at, across, (steps, rows), (half, 0), packed, _PITCH)
                    piece, at, along, pitch = packed, 0, _PITCH, 1
                elif halves:
                    _pack(a, at, down, (rows, steps), (0, half), packed, _DEPTH + 16)
                    piece, at, pitch = packed, 0, _DEPTH + 16
                for column in range(0, width, LANES):
                    left, adds = width - column, add or start > 0
                    _pack(b, start * width + column, width, (steps, min(left, LANES)), (half, 0), panel, LANES)
                    for row in range(0, rows, _HEIGHT):
                        here, count, to = at + row * pitch, rows - row, (top + row) * width + column
                        if halves:  # Each call is compiled with its own constant.
                            _tile(piece, here, along, pitch, count, panel, half, out, to, width, left, adds, True)
                        else:
                            _tile(piece, here, along, pitch, count, panel, steps, out, to, width, left, adds, False)


@functools.cache
def _beats_the_library() -> bool:
    host = llvmlite.binding
    return host.get_host_cpu_name().startswith("znver") and host.get_host_cpu_features().get("avx512bf16", False)


def by_tiles(a: Tensor, b: Tensor, out: Tensor, add: bool, bfloat16: bool = False) -> Tensor:
    a = a if 1 in a.stride() else a.contiguous()
    down, across = a.stride()
    flat = a.detach().as_strided([(len(a) - 1) * down + (a.shape[1] - 1) * across + 1], [1])
    _product(flat, down, across, b.contiguous(), out, add, bfloat16)
    return out


def product(a: Tensor, b: Tensor, out: Tensor, add: bool = False, bfloat16: bool = False) -> Tensor:
    (height, depth), width = a.shape, b.shape[1]
    fits = a.dtype == b.dtype == out.dtype == torch.float32 and (depth, height, width) == (b.shape[0], *out.shape)
    if fits and out.is_cpu and height * depth * width >= _LEAST_WORK and _beats_the_library():
        if width >= _LEAST_WIDTH and height >= 4 * _HEIGHT and out.is_contiguous():
            return by_tiles(a, b, out, add, bfloat16)
        if depth > _DEPTH * 8 and a.stride(0) == 1:  # The gradient of a narrow layer, where the library is slowest.
            turned = by_tiles(b.T, a.T, out.new_empty(width, height), False, bfloat16).T
            return out.add_(turned) if add else out.copy_(turned)
    return out.addmm_(a, b) if add else torch.mm(a, b, out=out)
