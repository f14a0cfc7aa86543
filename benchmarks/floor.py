"""The least time that a computation could take here: its products and gathers alone, at the measured rates."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from dglgcl_kernels import cpu
from dglgcl_kernels.cpu import dense

_aten = torch.ops.aten
_PRODUCTS = (_aten.mm, _aten.addmm, _aten.addmm_)


class Machine(NamedTuple):
    flops: float
    bandwidth: float
    """Bytes read and written in a second."""

    @staticmethod
    def measured() -> "Machine":
        def best(work: Callable[[], Any]) -> float:
            return min(seconds_of(work) for _ in range(5))

        square, product = torch.ones(2, 2048, 2048)
        source, copy = torch.ones(2, 2**26)
        return Machine(
            2 * len(square) ** 3 / best(lambda: dense.product(square, square, product, False)),
            2 * source.nbytes / best(lambda: copy.copy_(source)),
        )


def seconds_of(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class _Floor(TorchDispatchMode):
    """Each operation takes the longer of its arithmetic and its traffic, and moves each row that it needs once."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine, self.seconds = machine, 0.0

    def add(self, multiplications: float, values: float) -> None:
        self.seconds += max(2 * multiplications / self.machine.flops, 4 * values / self.machine.bandwidth)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        if operation.overloadpacket in _PRODUCTS:
            left, right = args[-2:]
            self.add(left.numel() * right.shape[1], left.numel() + right.numel() + result.numel())
        elif operation.overloadpacket is _aten.index_select and result.ndim == 2:
            self.add(0, 2 * result.numel())
        return result

    def counting_dense(self) -> Callable[..., Tensor]:
        """Our dense product may call torch's, which must not count again."""
        body = dense.product

        def count(left: Tensor, right: Tensor, out: Tensor, *more: Any, **options: Any) -> Tensor:
            before, result = self.seconds, body(left, right, out, *more, **options)
            self.seconds = before
            self.add(left.numel() * right.shape[1], left.numel() + right.numel() + out.numel())
            return result

        return count

    def counting(self, name: str) -> Callable[..., None]:
        """`spmm` and `sddmm` both have a dense row for each of the pattern's rows and columns."""
        body = getattr(cpu, name)

        def count(pattern: Any, first: Tensor, by_column: Tensor, out: Tensor) -> None:
            entries, width = pattern.num_entries, by_column.shape[1]
            self.add(entries * width, (pattern.num_rows + min(entries, len(by_column))) * width + 2 * entries)
            body(pattern, first, by_column, out)

        return count


def floor_of(work: Callable[[], Any], machine: Machine) -> float:
    """Runs `work`. Activations, sampling, sorting and the optimiser count as free."""
    with ExitStack() as stack:
        floor = stack.enter_context(_Floor(machine))
        for name in ("spmm", "sddmm"):
            stack.enter_context(patch.object(cpu, name, floor.counting(name)))
        stack.enter_context(patch.object(dense, "product", floor.counting_dense()))
        work()
    return floor.seconds
