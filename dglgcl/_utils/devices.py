"""Choosing a device, putting data on it, and running out of its memory."""

import functools
import importlib.util
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dglgcl_kernels import LazyRows, Matrix, SparseMatrix

from .errors import InputError

CPU = torch.device("cpu")
_RESIDENT_SHARE = 0.25  # Of the card's free memory. Training needs the rest.
_T = TypeVar("_T")
_M = TypeVar("_M", bound=Matrix)
_pinned_behind = WeakIdKeyDictionary()


def _obstacle(index: int) -> str | None:
    """Why the kernels cannot run on this card."""
    if torch.cuda.get_device_capability(index) < (8, 0):
        return "the GPU kernels need compute capability 8.0 or later"
    triton = importlib.util.find_spec("triton") and importlib.import_module("triton")
    if not triton or tuple(int(part) for part in triton.__version__.split(".")[:2]) < (3, 6):
        return "the GPU kernels need Triton 3.6 or later, which torch 2.10 or later brings on Linux"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler, and neither gcc nor clang is installed"
    return None


def resolve_device(name: str | torch.device) -> torch.device:
    """`auto` takes CUDA when there is a usable card. Asking for CUDA without one is an error, never a CPU run."""
    if name == "auto":
        if not torch.cuda.is_available():
            return CPU
        if obstacle := _obstacle(torch.cuda.current_device()):
            warnings.warn(f"running on the CPU, because {obstacle}", stacklevel=3)
            return CPU
        name = "cuda"
    kind, colon, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (colon and not number.isdecimal()):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {str(name)!r}")
    if kind == "cpu":
        return CPU
    if not torch.cuda.is_available():
        cause = "torch finds no usable GPU" if torch.version.cuda else f"torch {torch.__version__} is a CPU-only build"
    elif (index := int(number) if number else torch.cuda.current_device()) >= torch.cuda.device_count():
        cause = f"the last is 'cuda:{torch.cuda.device_count() - 1}'"
    elif not (cause := _obstacle(index) or ""):
        return torch.device("cuda", index)
    raise InputError(f"device {str(name)!r} was asked for, but {cause}")


def fits(num_bytes: int, device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return num_bytes <= _RESIDENT_SHARE * (torch.cuda.mem_get_info(device)[0] + unused)


def _mapped(tensor: Tensor, device: torch.device) -> Tensor:
    """A CUDA tensor whose memory is pinned host memory. Kernels read just what they touch, over the bus."""
    with torch.cuda.device(device):
        pinned = tensor.pin_memory()
        layout = {"shape": (pinned.nbytes,), "typestr": "|u1", "data": (pinned.data_ptr(), False), "version": 2}
        raw = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout, owner=pinned), device=device)
    view = raw.view(tensor.dtype).view(tensor.shape)
    _pinned_behind[view] = pinned
    return view


def place(matrix: _M, device: torch.device) -> _M:
    """On the device if it fits, and otherwise streamed from pinned memory. Either way it is a device tensor."""

    def move(tensor: Tensor) -> Tensor:
        return _mapped(tensor, device) if tensor.is_cpu and not fits(tensor.nbytes, device) else tensor.to(device)

    if matrix.device == device:
        return matrix
    return matrix.moved(move) if isinstance(matrix, SparseMatrix) else move(matrix.to_dense())  # type: ignore[return-value]


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def start_reading(source: Matrix, read: Callable[[], _T]) -> Callable[[], _T]:
    """Run `read`, which gathers from `source`, and return a function that gives its result.

    From streamed data it runs on a stream of its own, beside whatever is launched until the result is asked for.
    """
    if stored_values(source) not in _pinned_behind:
        result = read()
        return lambda: result
    main, side = torch.cuda.current_stream(source.device), _side_stream(source.device)
    side.wait_stream(main)  # This also makes it safe to reuse the memory of earlier results.
    with torch.cuda.stream(side):
        result = read()
    done = side.record_event()

    def finish(_keeps_inputs_alive: object = read) -> _T:
        main.wait_event(done)
        return result

    return finish


@contextmanager
def explaining_out_of_memory(advice: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise InputError(f"the GPU ran out of memory; {advice()}") from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
            raise
        raise InputError(f"the machine ran out of memory; {advice()}") from error


def stored_values(matrix: Matrix) -> Tensor:
    if isinstance(matrix, LazyRows):
        return matrix.source
    return matrix.values if isinstance(matrix, SparseMatrix) else matrix
