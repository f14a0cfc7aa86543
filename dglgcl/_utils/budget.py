"""Keeping a large job within its memory: its big arrays are mapped files, and the pages that it has used are let go.

A page that is let go stays in the system's cache for as long as there is room, so nothing is lost and little is read.
"""

import contextlib
import ctypes
import mmap
import os
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil
from numpy.typing import NDArray

from dglgcl_kernels import allocating_with, drop_freed

from .array_cache import cache_folder
from .errors import InputError
from .limits import gib, memory_limit

_LARGE_SHARE = 1 / 32  # Of the budget. With its arrays in memory, a job takes about ten times its data.
_IN_FILES_FROM = 2**26
_CEILING = 0.85  # Pages are mapped between two looks.
_LOOK_SECONDS = 0.05
_LEAST_PAUSE, _PAUSE_FOR_A_SECOND = 0.2, 15  # Between two releases, and for each second that one takes.
_CAN_RELEASE = sys.platform == "linux"

_lock = threading.RLock()
_shared = weakref.WeakSet[mmap.mmap]()
_private = weakref.WeakKeyDictionary[mmap.mmap, range]()
"""Copy-on-write maps with their addresses. Letting go of their pages would undo what a user has written."""


class _Job:
    def __init__(self, folder: Path | None, processes: int) -> None:
        self.folder, self._processes, self.budget = folder, processes, memory_limit()
        self.is_large, self.unwritten, self.done = False, weakref.WeakSet[mmap.mmap](), threading.Event()
        self.input_addresses: set[int] = set()

    def expect(self, num_bytes: int) -> None:
        if not self.is_large and num_bytes > _LARGE_SHARE * self.budget:
            self.is_large = True
            if _CAN_RELEASE:
                threading.Thread(target=self._watch, daemon=True).start()

    def allocate(self, count: int) -> NDArray[np.uint8]:
        return new_file(count) if self.is_large and count >= _IN_FILES_FROM else np.empty(count, np.uint8)

    def release(self) -> None:
        with _lock:
            for one in [*_shared, *self.unwritten] if _CAN_RELEASE and not self.done.is_set() else ():
                if not one.closed:
                    one.madvise(mmap.MADV_DONTNEED)

    def _watch(self) -> None:
        """Near the budget, and otherwise as often as it costs next to nothing."""
        process, due = psutil.Process(), 0.0
        while not self.done.wait(_LOOK_SECONDS):
            used, started = process.memory_info(), time.monotonic()
            own = used.rss - used.shared
            is_tight = used.shared + self._processes * own > _CEILING * self.budget
            if is_tight or started > due:
                self.release()
                due = started + max(_LEAST_PAUSE, _PAUSE_FOR_A_SECOND * (time.monotonic() - started))


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextlib.contextmanager
def within_budget(folder: Path | None = None, processes: int = 1) -> Iterator[None]:
    """`processes` share the machine's budget. A job inside another is a part of that."""
    if _job.get():
        yield
        return
    token = _job.set(job := _Job(folder, processes))
    try:
        with allocating_with(job.allocate):
            yield
    finally:
        with _lock:
            job.done.set()
        _job.reset(token)


def is_large_job() -> bool:
    return bool((job := _job.get()) and job.is_large)


def block_bytes() -> int:
    """For a block that is written at random."""
    return (job.budget if (job := _job.get()) else memory_limit()) // 8


def expect(num_bytes: int) -> None:
    """Tell the job of a part of its data."""
    if job := _job.get():
        job.expect(num_bytes)


def take_in(array: NDArray[Any]) -> None:
    """An input. If it is mapped and nobody has written to it, its pages may be let go."""
    if not (job := _job.get()):
        return
    job.expect(array.nbytes)
    job.input_addresses.add(array.ctypes.data)
    if not (job.is_large and _CAN_RELEASE):
        return
    with _lock:
        known = [(one, span) for one, span in _private.items() if one not in job.unwritten]
    inputs = [(one, span) for one, span in known if any(at in span for at in job.input_addresses)]
    areas = psutil.Process().memory_maps(grouped=False) if inputs else []
    written = [int(area.addr.partition("-")[0], 16) for area in areas if area.anonymous or area.swap]
    with _lock:
        job.unwritten.update(one for one, span in inputs if not any(at in span for at in written))


def release_pages() -> None:
    """Before a pass that reads other arrays than the last one did."""
    if (job := _job.get()) and job.is_large:
        drop_freed()
        job.release()
        if _CAN_RELEASE:  # glibc keeps what many small arrays have left between them.
            getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def _in_huge_pages(one: mmap.mmap) -> None:
    if hasattr(mmap, "MADV_HUGEPAGE") and len(one) >= _IN_FILES_FROM:
        with contextlib.suppress(OSError):  # Not every kernel has them.
            one.madvise(mmap.MADV_HUGEPAGE)


def noted(array: Any, is_new: bool = False) -> Any:
    """Tell of an array that NumPy has mapped. Nobody can have written to a new one."""
    if isinstance(array, np.memmap) and isinstance(one := array.base, mmap.mmap):
        start, job = array.ctypes.data - array.offset % mmap.ALLOCATIONGRANULARITY, _job.get()
        _in_huge_pages(one)
        with _lock:
            if array.mode != "c":
                _shared.add(one)
            else:
                _private[one] = range(start, start + len(one))
                if is_new and job:
                    job.unwritten.add(one)
    return array


def scratch_folder() -> Path:
    """The job's own or, on a machine that does not have that, the cache's."""
    job = _job.get()
    folder = job.folder if job and job.folder and job.folder.is_dir() else cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def require_disk(num_bytes: float, what: str, folder: Path) -> None:
    if num_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{what} would need at least {gib(num_bytes)} of disk in {folder}, and {gib(free)} are free")


def reserve(file: IO[bytes], size: int, folder: Path) -> None:
    """A mapped write to a full disk would kill the process."""
    require_disk(size, "one more array", folder)
    file.truncate(size)
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)


def new_file(count: int) -> NDArray[np.uint8]:
    """Mapped bytes in a file that has no name, and so goes with the array or the process."""
    with tempfile.TemporaryFile(dir=(folder := scratch_folder())) as file:
        reserve(file, count, folder)
        return np.asarray(noted(np.memmap(file, np.uint8, "r+", shape=count)))
