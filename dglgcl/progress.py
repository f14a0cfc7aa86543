"""Progress bars on standard error. They stay silent outside `showing_progress`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_T = TypeVar("_T")
_bars: ContextVar[Progress | None] = ContextVar("progress_bars", default=None)


@contextmanager
def showing_progress(enabled: bool = True) -> Iterator[None]:
    if not enabled or _bars.get() is not None:
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    token = _bars.set(bars)
    try:
        with bars:
            yield
    finally:
        _bars.reset(token)


@contextmanager
def task(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. A log file gets a line every half minute instead."""
    bars = _bars.get()
    if bars is None:
        yield lambda amount: None
        return
    task_id = bars.add_task(description, total=total)
    state, logged_at = bars.tasks[-1], 0.0

    def advance(amount: float) -> None:
        nonlocal logged_at
        bars.advance(task_id, amount)
        if bars.disable and (state.elapsed or 0) > logged_at + 30:
            logged_at = state.elapsed or 0
            bars.console.print(f"{description}: {state.percentage:.0f}% after {logged_at:.0f} s", markup=False)

    try:
        yield advance
    finally:
        bars.remove_task(task_id)


def track(items: Sequence[_T], description: str) -> Iterable[_T]:
    with task(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
