"""Several processes on one job. Every rank must make the same calls in the same order."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .errors import InputError

_T = TypeVar("_T")
_PATIENCE = timedelta(hours=24)  # One rank may parse or write for long. A dead one closes its sockets.


@dataclass(frozen=True)
class Ranks:
    """The processes that share a job. By default there is one, and nothing here communicates."""

    count: int = 1
    rank: int = 0
    host_group: Any = None
    """For tensors on the CPU."""
    machines: tuple[int, ...] = (0,)
    """For each rank, the first one on its machine."""

    @property
    def leads(self) -> bool:
        """Whether this is the rank that writes."""
        return self.rank == 0

    @property
    def on_this_machine(self) -> int:
        return self.machines.count(self.machines[self.rank])

    def _call(self, collective: Callable[..., Any], *arguments: Any, on_host: bool = True) -> None:
        try:
            collective(*arguments, group=self.host_group if on_host else None)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0][:200]
            raise ConnectionError(
                f"rank {self.rank} lost touch with another rank, which may have stopped: {cause}"
            ) from error

    def highest(self, *values: int) -> list[int]:
        """Of each value, over the ranks. It never waits for a GPU."""
        if self.count == 1:
            return list(values)
        self._call(dist.all_reduce, shared := torch.tensor(values, dtype=torch.int64), dist.ReduceOp.MAX)
        return shared.tolist()

    def wait_for_all(self) -> None:
        self.highest(0)

    def value_from(self, rank: int, value: _T) -> _T:
        box = [value]
        if self.count > 1:
            self._call(dist.broadcast_object_list, box, rank)
        return box[0]

    def tensor_from(self, rank: int, tensor: Tensor | None) -> Tensor:
        """The others need not know its shape."""
        if self.count > 1:
            about = self.value_from(rank, None if tensor is None else (tensor.shape, tensor.dtype, tensor.is_cpu))
            assert about is not None
            shape, dtype, on_host = about
            if rank != self.rank or tensor is None:
                tensor = torch.empty(shape, dtype=dtype, device="cpu" if on_host else "cuda")
            self._call(dist.broadcast, tensor := tensor.contiguous(), rank, on_host=on_host)
        assert tensor is not None
        return tensor

    def everyones(self, value: _T) -> list[_T]:
        values = [value] * self.count
        if self.count > 1:
            self._call(dist.all_gather_object, values, value)
        return values

    def hand_over(self, tensor: Tensor, sender: int, receiver: int) -> None:
        """From the sender's contiguous tensor into the receiver's. The other ranks have no part in it."""
        if self.rank in (sender, receiver):
            move, other = (dist.send, receiver) if self.rank == sender else (dist.recv, sender)
            self._call(move, tensor, other, on_host=tensor.is_cpu)

    def joined(self, rows: Tensor) -> Tensor:
        """Every rank's rows, in the order of the ranks."""
        return rows if self.count == 1 else torch.cat([self.tensor_from(rank, rows) for rank in range(self.count)])

    def average_gradients(self, module: nn.Module, loss: Tensor) -> Tensor:
        """Also returns the mean loss. A parameter that no rank used still has no gradient, so Adam leaves it alone."""
        if self.count == 1:
            return loss
        everything = list(module.parameters())
        kinds = self.highest(*(0 if p.grad is None else 1 + p.grad.is_sparse for p in everything))
        dense, sparse = ([p for p, kind in zip(everything, kinds, strict=True) if kind == wanted] for wanted in (1, 2))
        flat = torch.cat(
            [loss.view(1), *((torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in dense)]
        )
        self._call(dist.all_reduce, flat.div_(self.count), on_host=flat.is_cpu)
        for parameter, gradient in zip(dense, flat[1:].split([p.numel() for p in dense]), strict=True):
            parameter.grad = torch.empty_like(parameter).copy_(gradient.view_as(parameter))
        for parameter in sparse:  # NCCL cannot sum sparse tensors.
            assert parameter.grad is not None
            part = parameter.grad.coalesce()
            places, values = self.joined(part.indices().T).T, self.joined(part.values()) / self.count
            parameter.grad = torch.sparse_coo_tensor(places, values, parameter.shape, check_invariants=False)
        return flat[0].clone()


_joined = [Ranks()]


def joined_ranks() -> Ranks:
    """Those of the enclosing `together`. A public function asks once, and passes them on."""
    return _joined[-1]


@contextmanager
def together(device: str = "auto") -> Iterator[None]:
    """Share the work of `fit` and `embed` among the processes that torchrun started. Build the model inside it.

    Outside it, a process group is left alone: joining in unasked would hang a program that fits on one rank.
    """
    launched = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
    if not (launched or dist.is_initialized()) or joined_ranks().count > 1:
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
    ranks = Ranks(dist.get_world_size(), dist.get_rank(), dist.new_group(backend="gloo", timeout=_PATIENCE))
    names = ranks.everyones(os.environ.get("GROUP_RANK", ranks.rank))  # torchrun's number for the machine.
    _joined.append(replace(ranks, machines=tuple(map(names.index, names))))
    try:
        yield
        joined_ranks().wait_for_all()  # No rank hangs up while another still talks to it.
    finally:
        _joined.pop()
        if owns:
            dist.destroy_process_group()
