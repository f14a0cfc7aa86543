"""The allocator that torch's tuning guides ask for on a CPU: one that keeps freed memory, as jemalloc does."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
_USUAL = {_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}  # Where glibc's own adjustment ends.


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Otherwise each large tensor gets fresh pages, and a baseline can spend half of its time faulting them in."""
    _set(_KEEPING)
    try:
        yield
    finally:
        _set(_USUAL)
