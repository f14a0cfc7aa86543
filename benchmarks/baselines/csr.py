"""Sparse matrices as plain tensors. They keep what is derived from them, so a fixed graph is transposed once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor


class Layout:
    """Where the entries are. Ids have 32 bits, with which every library's product is quicker."""

    def __init__(self, starts: Tensor, columns: Tensor, width: int) -> None:
        self.starts, self.columns, self.shape = starts.int(), columns.int(), (len(starts) - 1, width)
        self.native: dict[str, Any] = {}
        """Its form in a library."""

    @staticmethod
    def of_table(ids: Tensor, width: int) -> "Layout":
        return Layout(torch.arange(len(ids) + 1, device=ids.device) * ids.shape[1], ids.flatten(), width)

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    @cached_property
    def transposed(self) -> tuple["Layout", Tensor]:
        """Also where each entry comes from. On a CPU, SciPy's counting sort is quicker than torch's sort."""
        if not self.columns.is_cpu:
            ordered, order = self.columns.sort(stable=True)
            starts = torch.searchsorted(
                ordered, torch.arange(self.shape[1] + 1, device=order.device, dtype=torch.int32)
            )
            return Layout(starts, self.rows.index_select(0, order), self.shape[0]), order
        places = np.arange(len(self.columns), dtype=np.int32)
        flipped = sp.csr_array((places, self.columns.numpy(), self.starts.numpy()), self.shape).tocsc()
        starts, columns, order = map(torch.from_numpy, (flipped.indptr, flipped.indices, flipped.data))
        return Layout(starts, columns, self.shape[0]), order

    def at_rows(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.rows)

    def at_columns(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.columns)


@dataclass
class Csr:
    layout: Layout
    values: Tensor

    @staticmethod
    def of(matrix: Any) -> "Csr":
        """From one of ours."""
        return Csr(
            Layout(matrix.pattern.indptr, matrix.pattern.indices, matrix.shape[1]), matrix.values.detach().contiguous()
        )

    @staticmethod
    def of_scipy(matrix: Any) -> "Csr":
        starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
        return Csr(Layout(starts, columns, matrix.shape[1]), values.float())

    def to(self, device: torch.device) -> "Csr":
        layout = self.layout
        if device == self.values.device:
            return self
        return Csr(Layout(layout.starts.to(device), layout.columns.to(device), self.shape[1]), self.values.to(device))

    def scipy(self) -> Any:
        layout = self.layout
        return sp.csr_array((self.values.detach().numpy(), layout.columns.numpy(), layout.starts.numpy()), self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.shape

    @cached_property
    def transposed(self) -> "Csr":
        """Without gradient."""
        layout, order = self.layout.transposed
        return Csr(layout, self.values.detach().index_select(0, order))

    def __mul__(self, factors: Tensor | float) -> "Csr":
        return Csr(self.layout, self.values * factors)

    def row_sums(self) -> Tensor:
        return self.values.new_zeros(self.shape[0]).index_add(0, self.layout.rows, self.values)

    def normalized(self, degrees: Tensor | None = None) -> "Csr":
        scales = (self.row_sums() if degrees is None else degrees).clamp(min=1e-10).rsqrt()
        return self * (self.layout.at_rows(scales) * self.layout.at_columns(scales))

    def select(self, kept: Tensor) -> "Csr":
        places, before = kept.nonzero()[:, 0], F.pad(kept.cumsum(0, dtype=torch.int32), (1, 0))
        starts, columns = before.index_select(0, self.layout.starts), self.layout.columns.index_select(0, places)
        return Csr(Layout(starts, columns, self.shape[1]), self.values.index_select(0, places))

    def dropout(self, rate: float) -> "Csr":
        """What is dropped is left out, which saves more in the products than the new transpose costs."""
        return self.select(torch.rand_like(self.values) >= rate) * (1 / (1 - rate)) if rate else self


Features = Tensor | Csr


def features_of(matrix: Any) -> Features:
    return Csr.of(matrix) if hasattr(matrix, "pattern") else matrix.to_dense()


def take_rows(x: Features, nodes: Tensor | None) -> Any:
    if nodes is None:
        return x
    return x.index_select(0, nodes) if isinstance(x, Tensor) else Csr.of_scipy(x.scipy()[nodes.numpy()])
