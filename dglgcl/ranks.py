"""Several processes on one job. Outside `together` there is one rank, and nothing here communicates.

Every rank must make the same calls in the same order. A process group that the caller made is left alone unless it
asks, because a library that joined in unasked would hang a program that fits on one rank.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .errors import InputError
from .progress import track

_T = TypeVar("_T")
_PATIENCE = timedelta(hours=24)  # One rank may parse or write for long. A dead one closes its sockets.
_host_group: ContextVar[Any] = ContextVar("host_group", default=None)


@contextmanager
def together(device: str = "auto") -> Iterator[None]:
    """Share the work of `fit` and `embed` among the processes that torchrun started. Build the model inside it."""
    launched = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
    if not (launched or dist.is_initialized()) or count() > 1:
        yield
        return
    if owns := not dist.is_initialized():
        if on_gpus := device != "cpu" and torch.cuda.is_available():
            card, cards = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
            if ":" in device or card >= cards:
                raise InputError(
                    f"each rank takes a GPU of its own: start {cards} at most, with device 'cuda' or 'auto'"
                )
            torch.cuda.set_device(card)
        dist.init_process_group("nccl" if on_gpus else "gloo", timeout=_PATIENCE)
    token = _host_group.set(dist.new_group(backend="gloo", timeout=_PATIENCE))
    try:
        yield
        wait_for_all()  # No rank hangs up while another still talks to it.
    finally:
        _host_group.reset(token)
        if owns:
            dist.destroy_process_group()


@contextmanager
def alone() -> Iterator[None]:
    """For work that one rank does while the others wait."""
    token = _host_group.set(None)
    try:
        yield
    finally:
        _host_group.reset(token)


def count() -> int:
    return 1 if _host_group.get() is None else dist.get_world_size()


def own() -> int:
    return 0 if _host_group.get() is None else dist.get_rank()


def leads() -> bool:
    """Whether this is the rank that writes."""
    return own() == 0


def _call(collective: Callable[..., Any], *arguments: Any, on_host: bool = True) -> None:
    try:
        collective(*arguments, group=_host_group.get() if on_host else None)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0][:200]
        raise ConnectionError(f"rank {own()} lost touch with another rank, which may have stopped: {cause}") from error


def highest(*values: int) -> list[int]:
    """Of each value, over the ranks. It never waits for a GPU."""
    if count() == 1:
        return list(values)
    _call(dist.all_reduce, shared := torch.tensor(values, dtype=torch.int64), dist.ReduceOp.MAX)
    return shared.tolist()


def wait_for_all() -> None:
    highest(0)


def value_from(rank: int, value: _T) -> _T:
    box = [value]
    if count() > 1:
        _call(dist.broadcast_object_list, box, rank)
    return box[0]


def tensor_from(rank: int, tensor: Tensor | None) -> Tensor:
    """The others need not know its shape."""
    if count() > 1:
        about = value_from(rank, None if tensor is None else (tensor.shape, tensor.dtype, tensor.is_cpu))
        assert about is not None
        shape, dtype, on_host = about
        if rank != own() or tensor is None:
            tensor = torch.empty(shape, dtype=dtype, device="cpu" if on_host else "cuda")
        _call(dist.broadcast, tensor := tensor.contiguous(), rank, on_host=on_host)
    assert tensor is not None
    return tensor


def joined(rows: Tensor) -> Tensor:
    """Every rank's rows, in the order of the ranks."""
    return rows if count() == 1 else torch.cat([tensor_from(rank, rows) for rank in range(count())])


def divided(items: Sequence[_T], compute: Callable[[_T], Tensor], description: str) -> Iterator[Tensor]:
    """The result for each item, on every rank. The ranks take the items in turn."""
    for start in track(range(0, len(items), count()), description):
        turn = items[start : start + count()]
        result = compute(turn[own()]) if own() < len(turn) else None
        yield from (tensor_from(rank, result) for rank in range(len(turn)))


def average_gradients(module: nn.Module, loss: Tensor) -> Tensor:
    """Also returns the mean loss. A parameter that no rank used still has no gradient, so Adam leaves it alone."""
    if count() == 1:
        return loss
    everything = list(module.parameters())
    kinds = highest(*(0 if p.grad is None else 1 + p.grad.is_sparse for p in everything))
    dense, sparse = ([p for p, kind in zip(everything, kinds, strict=True) if kind == wanted] for wanted in (1, 2))
    flat = torch.cat([loss.view(1), *((torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in dense)])
    _call(dist.all_reduce, flat.div_(count()), on_host=flat.is_cpu)
    for parameter, gradient in zip(dense, flat[1:].split([p.numel() for p in dense]), strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(gradient.view_as(parameter))
    for parameter in sparse:  # NCCL cannot sum sparse tensors.
        assert parameter.grad is not None
        part = parameter.grad.coalesce()
        places, values = joined(part.indices().T).T, joined(part.values()) / count()
        parameter.grad = torch.sparse_coo_tensor(places, values, parameter.shape, check_invariants=False)
    return flat[0].clone()
