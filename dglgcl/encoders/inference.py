"""What `embed` needs of an encoder: its output a layer at a time, and some rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, new_floats

from ..progress import track

Allocate = Callable[[int, int], Tensor]

_ROWS_AT_ONCE = 16_384


class Encoder(nn.Module, ABC):
    hops: int

    @abstractmethod
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, allocate: Allocate | None = None) -> Tensor:
        """The output, from a block for each hop. `allocate` gives the arrays that have a row for every node."""


def by_rows(
    allocate: Allocate | None, device: torch.device, rows: int, width: int, compute: Callable[[int, int], Tensor]
) -> Tensor:
    """An array whose rows from `start` to `stop`, which may lie past its end, are compute(start, stop)."""
    out = allocate(rows, width) if allocate else new_floats(rows, width, device=device)
    for start in track(range(0, rows, _ROWS_AT_ONCE), "Encoding"):
        out[start : start + _ROWS_AT_ONCE] = compute(start, start + _ROWS_AT_ONCE)
    return out
