"""Memory: how much there is, and refusing a job that cannot fit before it starts."""

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from .errors import InputError

_STATUS = Path("/proc/self/status")
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The machine's, or its container's."""
    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_bytes()))
    return min(limits)


def peak_memory() -> int:
    """This process's highest resident memory so far, mapped pages included."""
    # On Linux, `getrusage` starts from the peak of the process that launched this one.
    if _STATUS.exists() and (found := re.search(rb"VmHWM:\s*(\d+)", _STATUS.read_bytes())):
        return 1024 * int(found[1])
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def gib(num_bytes: float) -> str:
    return f"{num_bytes / 2**30:,.1f} GiB"


def require_memory(num_bytes: float, what: str, advice: str) -> None:
    """`num_bytes` is a lower bound, so that nothing which could run is refused."""
    if num_bytes > (limit := memory_limit()):
        raise InputError(f"{what} would need at least {gib(num_bytes)} of memory, and there is {gib(limit)}; {advice}")


@contextlib.contextmanager
def watching_memory() -> Iterator[Callable[[], int]]:
    """Yields a function for the highest resident memory inside this block. It looks 50 times a second."""
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: peak[0]
    finally:
        done.set()
