"""Progress bars and notices on standard error, and a command's results on standard output."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import rich.progress as rich
from rich.console import Console

_T = TypeVar("_T")
_LOG_SECONDS = 30


@dataclass(frozen=True)
class Progress:
    """It is silent unless it comes from `showing_progress`."""

    bars: rich.Progress | None = None
    _held: list[list[object]] = field(default_factory=list)

    def say(self, *results: object, at_once: bool = False) -> None:
        """With `at_once`, a terminal shows them now even if they are held back."""
        if self._held:
            self._held[-1].extend(results)
            if at_once and self.bars and self.bars.console.is_terminal:
                self.notice("\n".join(map(str, results)))
        elif self.bars:
            print(*results, sep="\n", flush=True)

    @contextmanager
    def opening_with(self, first_line: Callable[[], str]) -> Iterator[None]:
        """Holds the results back until that line is known, or the job has failed."""
        self._held.append(results := list[object]())
        try:
            yield
            if self.bars:
                results.insert(0, first_line())
        finally:
            self._held.pop()
            if results:
                self.say(*results)

    def notice(self, text: str) -> None:
        if self.bars:
            self.bars.console.out(text, highlight=False)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: int = 0) -> Iterator[Callable[[float], None]]:
        """Yields a function that advances the bar."""
        if not (bars := self.bars):
            yield lambda amount: None
            return
        task_id = bars.add_task(description, total=total, completed=done)
        try:
            yield lambda amount: bars.advance(task_id, amount)
        finally:
            bars.remove_task(task_id)

    def track(self, items: Sequence[_T], description: str) -> Iterator[_T]:
        with self.task(description, len(items)) as advance:
            for item in items:
                yield item
                advance(1)


def _log_until(done: threading.Event, bars: rich.Progress) -> None:
    """A log file gets a line now and then instead of bars, also in a long call that cannot count its work."""
    while not done.wait(_LOG_SECONDS):
        if tasks := bars.tasks:
            names = (f"{t.description} {t.percentage:.0f}%" if t.total else t.description for t in tasks)
            bars.console.out(f"{' > '.join(names)}, after {tasks[0].elapsed or 0:.0f} s", highlight=False)


@contextmanager
def showing_progress(wanted: bool | Progress) -> Iterator[Progress]:
    """A caller that has a display already passes that on."""
    if isinstance(wanted, Progress) or not wanted:
        yield wanted or Progress()
        return
    name = rich.TextColumn("{task.description}", markup=False)
    columns = name, rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn(), rich.TimeRemainingColumn()
    console, done = Console(stderr=True), threading.Event()
    options = {"transient": True, "redirect_stdout": sys.stdout.isatty(), "disable": not console.is_terminal}
    with rich.Progress(*columns, console=console, refresh_per_second=2, **options) as bars:  # type: ignore[arg-type]
        if bars.disable:
            threading.Thread(target=_log_until, args=(done, bars), daemon=True).start()
        try:
            yield Progress(bars)
        finally:
            done.set()
