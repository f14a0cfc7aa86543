"""Memory for large results.

torch maps fresh pages for each large tensor, and faulting them in costs more than most kernels do.
NumPy asks Linux for huge pages instead, and inside `reusing_memory` freed buffers are handed out again.
"""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MAX_ENTRIES = 2**31 - 1
_POOLED_FROM = 2**18  # Floats; malloc reuses smaller blocks well.
_CACHED_UP_TO = 2**22
# Larger arrays have a row for each node or edge of a huge graph. They are made once, and keeping them wastes gigabytes.
_POOLED_UP_TO = 2**27
_IDS_POOLED_UP_TO = 2**24
_LINE = 16
_free: ContextVar[list[NDArray[np.float32]] | None] = ContextVar("free_buffers", default=None)


@contextmanager
def reusing_memory() -> Iterator[None]:
    free: list[NDArray[np.float32]] = []
    token = _free.set(free)
    try:
        yield
    finally:
        _free.reset(token)
        free.clear()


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
        buffer = np.empty(needed + needed // (4 if size < _CACHED_UP_TO else 16), np.float32)
    start = -(buffer.ctypes.data // 4) % _LINE
    view = buffer[start : start + size].reshape(shape)
    if pool is not None:
        weakref.finalize(view, _give_back, pool, buffer)
    return torch.from_numpy(view)


def _check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise ValueError(f"{count:,} sparse entries are more than the limit of {MAX_ENTRIES:,}")


def new_ids(count: int, device: torch.device) -> Tensor:
    _check_entries(count)
    if count > _IDS_POOLED_UP_TO and device.type == "cpu":
        return torch.from_numpy(np.empty(count, np.int32))
    return new_floats(count, device=device).view(torch.int32)


def offsets(counts: Tensor, total: int | None = None) -> Tensor:
    """Row starts for rows of the given lengths. The host waits for their sum, unless it knows that `total`."""
    indptr = counts.new_zeros(len(counts) + 1, dtype=torch.int64)
    torch.cumsum(counts, 0, out=indptr[1:])
    _check_entries(int(indptr[-1]) if total is None else total)
    return indptr.int()


def even_offsets(rows: int, length: int, device: torch.device) -> Tensor:
    """The same for rows of one length, with no wait."""
    _check_entries(rows * length)
    return torch.arange(rows + 1, dtype=torch.int32, device=device) * length
