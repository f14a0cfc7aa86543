"""A record of what did the neighbour searches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_used: ContextVar[set[str] | None] = ContextVar("search_engines", default=None)


@contextmanager
def recording_searches() -> Iterator[set[str]]:
    used: set[str] = set()
    token = _used.set(used)
    try:
        yield used
    finally:
        _used.reset(token)


def record_search(engine: str) -> None:
    if (used := _used.get()) is not None:
        used.add(engine)
