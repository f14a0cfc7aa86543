"""Progress bars and notices on standard error. They stay silent outside `showing_progress`."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_T = TypeVar("_T")
_LOG_SECONDS = 30
_bars: ContextVar[Progress | None] = ContextVar("progress_bars", default=None)


def _log_until(done: threading.Event, bars: Progress) -> None:
    """A log file gets a line now and then instead of bars, also in a long call that cannot count its work."""
    while not done.wait(_LOG_SECONDS):
        if tasks := bars.tasks:
            names = (f"{t.description} {t.percentage:.0f}%" if t.total else t.description for t in tasks)
            bars.console.out(f"{' > '.join(names)}, after {tasks[0].elapsed or 0:.0f} s", highlight=False)


@contextmanager
def showing_progress(enabled: bool = True) -> Iterator[None]:
    if not enabled or _bars.get() is not None:
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console, done = Console(stderr=True), threading.Event()
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    if bars.disable:
        threading.Thread(target=_log_until, args=(done, bars), daemon=True).start()
    token = _bars.set(bars)
    try:
        with bars:
            yield
    finally:
        done.set()
        _bars.reset(token)


def notice(text: str) -> None:
    if bars := _bars.get():
        bars.console.out(text, highlight=False)


@contextmanager
def task(description: str, total: float | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar."""
    bars = _bars.get()
    if bars is None:
        yield lambda amount: None
        return
    task_id = bars.add_task(description, total=total, completed=int(done))
    try:
        yield lambda amount: bars.advance(task_id, amount)
    finally:
        bars.remove_task(task_id)


def track(items: Sequence[_T], description: str) -> Iterable[_T]:
    with task(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
