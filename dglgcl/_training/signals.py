"""Holding Ctrl-C and SIGTERM back until training can be saved."""

import os
import signal
import threading
import warnings
from collections.abc import Callable
from typing import Any

STOPPING = (signal.SIGINT, signal.SIGTERM)


def outliving_a_kill(action: Callable[[], None]) -> bool:
    """Run `action` in a copy of this process, outside its group, and wait. Returns whether it succeeded."""
    if not hasattr(os, "fork"):
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About other threads, which the copy does not need.
            child = os.fork()
    except OSError:
        return False
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        os.setsid()
        action()
        os._exit(0)
    finally:
        os._exit(1)


class HeldSignals:
    """Between `hold` and `release`, a signal is only noted. A second Ctrl-C goes straight to the old handler."""

    def __init__(self) -> None:
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def hold(self) -> None:
        if not self._handlers and threading.current_thread() is threading.main_thread():
            usable = (number for number in STOPPING if signal.getsignal(number) not in (None, signal.SIG_IGN))
            self._handlers = {number: signal.signal(number, self._note) for number in usable}

    def _note(self, number: int, _frame: object) -> None:
        if self.received and number == signal.SIGINT:  # A scheduler and torchrun may both pass SIGTERM on.
            self.release(number)
        else:
            self.received = number

    def release(self, deliver: int = 0) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
        self.received = 0
        if deliver:
            signal.raise_signal(deliver)
