"""Memory: how much there is, and refusing a job that cannot fit before it starts."""

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from numbers import Real
from pathlib import Path

import psutil

from .errors import InputError

_STATUS = Path("/proc/self/status")
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_FILES = {"": ("memory.max", b"anon"), "memory": ("memory.limit_in_bytes", b"total_rss")}
_USABLE_SHARE = 0.9
_budgets: list[int] = []


def _cgroup_room() -> Iterator[int]:
    """What each control group around this process has left, in either version. Cached files count as free."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, kind, path in (line.split(":", 2) for line in lines):
        for inner in [own := Path(path.lstrip("/")), *own.parents] if kind in _CGROUP_FILES else ():
            folder, (limit, used) = _CGROUPS / kind / inner, _CGROUP_FILES[kind]
            with contextlib.suppress(OSError, ValueError, KeyError):  # No limit reads "max".
                amounts = dict(line.split() for line in (folder / "memory.stat").read_bytes().splitlines())
                yield int((folder / limit).read_bytes()) - int(amounts[used])


def memory_limit() -> int:
    """The budget that was set, or else most of what this process has and of what is free."""
    if _budgets:
        return _budgets[-1]
    own, free = psutil.Process().memory_info(), min([psutil.virtual_memory().available, *_cgroup_room()])
    return int(_USABLE_SHARE * free) + own.rss - getattr(own, "shared", 0)


@contextlib.contextmanager
def memory_budget(gibibytes: float | None) -> Iterator[None]:
    """Keep the jobs in this block within so many GiB on each machine. None leaves the default: most of what is free.

    A job that cannot fit is refused before it trains. The budget changes no result.
    """
    if gibibytes is not None and not (isinstance(gibibytes, Real) and 1 <= gibibytes <= 2**20):
        raise InputError(f"the memory budget must be a number of GiB from 1 to {2**20:,}, not {gibibytes!r}")
    before = _budgets[:]
    _budgets.extend([] if gibibytes is None else [int(gibibytes * 2**30)])
    try:
        yield
    finally:
        _budgets[:] = before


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
        there = f"the budget is {gib(limit)}" if _budgets else f"there is {gib(limit)}"
        raise InputError(f"{what} would need at least {gib(num_bytes)} of memory, and {there}; {advice}")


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
