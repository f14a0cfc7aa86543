"""Memory for large results.

torch maps fresh pages for each large tensor, and faulting them in costs more than most kernels do.
NumPy asks Linux for huge pages instead, and inside `reusing_memory` freed buffers are handed out again.
Inside `allocating_with` they come from the caller, who may keep them in files.
"""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MAX_INT32 = 2**31 - 1
_NARROW_UP_TO = MAX_INT32
_POOLED_FROM = 2**18  # Floats; malloc reuses smaller blocks well.
_CACHED_UP_TO = 2**22
# Larger arrays have a row for each node or edge of a huge graph. They are made once, and keeping them wastes gigabytes.
_POOLED_UP_TO = 2**27
_LINE = 16
_BLOCK = 2**16
_free: ContextVar[list[NDArray[np.float32]] | None] = ContextVar("free_buffers", default=None)
_Allocate = Callable[[int], NDArray[np.uint8]]
_allocate: ContextVar[_Allocate] = ContextVar("allocate", default=lambda count: np.empty(count, np.uint8))


@contextmanager
def allocating_with(allocate: _Allocate) -> Iterator[None]:
    token = _allocate.set(allocate)
    try:
        yield
    finally:
        _allocate.reset(token)


@contextmanager
def reusing_memory() -> Iterator[None]:
    free: list[NDArray[np.float32]] = []
    token = _free.set(free)
    try:
        yield
    finally:
        _free.reset(token)
        free.clear()


def drop_freed() -> None:
    """Empty the pool, when the sizes that were in use will not come again."""
    (_free.get() or []).clear()


def _give_back(free: list[NDArray[np.float32]], buffer: NDArray[np.float32]) -> None:
    if _free.get() is free:
        free.append(buffer)


def new_floats(*shape: int, device: torch.device) -> Tensor:
    """An uninitialised float32 tensor that starts on a cache line."""
    size = math.prod(shape)
    if size < _POOLED_FROM or device.type != "cpu":  # torch's CUDA allocator reuses memory by itself.
        return torch.empty(shape, dtype=torch.float32, device=device)
    pool, needed = _free.get() if size <= _POOLED_UP_TO else None, size + _LINE
    free = pool or []
    fitting = (at for at in reversed(range(len(free))) if needed <= len(free[at]) <= 1.5 * needed)
    # A small buffer that was just freed is still in the cache. For a large one, the tightest fit saves memory.
    at = next(fitting, None) if size < _CACHED_UP_TO else min(fitting, key=lambda at: len(free[at]), default=None)
    if at is not None:
        buffer = free.pop(at)
    else:
        if free and len(free[0]) < needed:  # Sizes vary between batches; outgrown buffers must not pile up.
            del free[0]
        spare = 0 if pool is None else needed // (4 if size < _CACHED_UP_TO else 16)
        buffer = _allocate.get()(4 * (needed + spare)).view(np.float32)
    start = -(buffer.ctypes.data // 4) % _LINE
    view = buffer[start : start + size].reshape(shape)
    if pool is not None:
        weakref.finalize(view, _give_back, pool, buffer)
    return torch.from_numpy(view)


def new_array(*shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """`new_floats` for any type."""
    if (size := math.prod(shape)) < _POOLED_FROM or device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    return new_floats(-(-size * dtype.itemsize // 8) * 2, device=device).view(dtype)[:size].view(shape)


def copied(tensor: Tensor, dtype: torch.dtype | None = None, device: torch.device | None = None) -> Tensor:
    return new_array(*tensor.shape, dtype=dtype or tensor.dtype, device=device or tensor.device).copy_(tensor)


def by_blocks(count: int, compute: Callable[[slice], Sequence[Tensor]], height: int = 0) -> list[Tensor]:
    """Arrays of `count` rows, from `compute` on a block at a time. So its temporaries stay small."""
    height = height or _BLOCK
    first = compute(slice(0, height))
    if count <= height:
        return list(first)
    arrays = [new_array(count, *one.shape[1:], dtype=one.dtype, device=one.device) for one in first]
    for rows in (slice(start, start + height) for start in range(0, count, height)):
        for array, piece in zip(arrays, compute(rows) if rows.start else first, strict=True):
            array[rows] = piece
    return arrays


def new_ids(count: int, device: torch.device, dtype: torch.dtype = torch.int32) -> Tensor:
    return new_array(count, dtype=dtype, device=device)


def offset_type(entries: int) -> torch.dtype:
    """Of row offsets and of positions among so many entries. Columns are always int32."""
    return torch.int32 if entries <= _NARROW_UP_TO else torch.int64


def offsets(counts: Tensor, total: int | None = None) -> Tensor:
    """Row starts for rows of the given lengths. The host waits for their sum, unless it knows that `total`."""
    indptr = counts.new_zeros(len(counts) + 1, dtype=torch.int64)
    torch.cumsum(counts, 0, out=indptr[1:])
    return indptr.to(offset_type(int(indptr[-1]) if total is None else total))


def even_offsets(rows: int, length: int, device: torch.device) -> Tensor:
    """The same for rows of one length, with no wait."""
    return torch.arange(rows + 1, dtype=offset_type(rows * length), device=device) * length
