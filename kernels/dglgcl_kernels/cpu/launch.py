"""Compile a Numba body and call it on tensors, with as many threads as torch uses."""

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]

# Sums may be reordered, but infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

helper: Callable[[Any], Any] = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


def _arrays(arguments: tuple[Any, ...]) -> list[Any]:
    """A body sees a pattern as two arguments: its row offsets and its columns."""
    flat: list[Any] = []
    for one in arguments:  # A small step makes hundreds of these calls.
        if isinstance(one, torch.Tensor):
            flat.append((one.detach() if one.requires_grad else one).numpy())
        elif hasattr(one, "arrays"):
            flat += [part.numpy() for part in one.arrays]
        else:
            flat.append(one)
    return flat


def _threading_layer() -> str | None:
    """None until Numba has started its threads."""
    try:
        return numba.threading_layer()
    except ValueError:
        return None


class _Threads:
    """A forked process has none of its parent's threads, and Numba ends it if it asks for them."""

    lost = multiprocessing.parent_process() is not None and _threading_layer() is not None
    in_use = threading.Lock()

    @classmethod
    def after_fork(cls) -> None:
        cls.lost, cls.in_use = _threading_layer() is not None, threading.Lock()

    @classmethod
    def turn(cls) -> AbstractContextManager[Any]:
        """Numba's own pool, which it takes where OpenMP is missing, aborts when two threads call in."""
        return cls.in_use if numba.threading_layer() == "workqueue" else nullcontext()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Threads.after_fork)


def serial(body: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(body)
    return functools.wraps(body)(lambda *arguments: compiled(*_arrays(arguments)))


def threaded(body: Callable[..., Any]) -> Callable[..., Any]:
    """The body's first argument, the thread count, is supplied here. No result may depend on it."""
    compiled = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, parallel=True, **_OPTIONS)(body)

    @functools.cache
    def on_one_thread() -> Callable[..., Any]:
        twin = FunctionType(body.__code__, body.__globals__)
        twin.__qualname__ = f"{body.__qualname__}_on_one_thread"  # Numba's cache goes by the name, not the options.
        return serial(twin)

    @functools.wraps(body)
    def launch(*arguments: Any) -> Any:
        if _Threads.lost:
            return on_one_thread()(1, *arguments)
        wanted = torch.get_num_threads()
        before = numba.get_num_threads()
        if torch.get_num_threads() != wanted:  # Starting Numba resets the OpenMP pool that torch shares.
            torch.set_num_threads(wanted)
        with _Threads.turn():
            if wanted >= before:
                return compiled(before, *_arrays(arguments))
            numba.set_num_threads(wanted)
            try:
                return compiled(wanted, *_arrays(arguments))
            finally:
                numba.set_num_threads(before)

    return launch


@helper
def even_share(count: int, part: int, parts: int) -> tuple[Any, Any]:
    return count * np.int64(part) // parts, count * (np.int64(part) + 1) // parts


@helper
def _first_row_at(indptr: Array, work: int) -> int:
    low, high = 0, len(indptr) - 1
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + middle < work:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def row_share(indptr: Array, part: int, parts: int) -> tuple[int, int]:
    """A range of rows holding an even share of rows plus entries, so that hubs do not idle a thread."""
    start, stop = even_share(indptr[-1] + len(indptr) - 1, part, parts)
    return _first_row_at(indptr, start), _first_row_at(indptr, stop)


@helper
def has_entry(indptr: Array, indices: Array, row: int, column: int) -> bool:
    """A binary search in a sorted row, without branches to mispredict."""
    low, length = np.int64(indptr[row]), np.int64(indptr[row + 1] - indptr[row])
    while length > 1:
        half = length >> 1
        low += half if indices[np.uint64(low + half)] <= column else 0
        length -= half
    return length == 1 and indices[np.uint64(low)] == column
