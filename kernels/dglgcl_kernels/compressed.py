"""What the backends see of a sparsity pattern."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class CompressedRows(ABC):
    indptr: Tensor
    indices: Tensor
    num_columns: int

    @property
    def arrays(self) -> tuple[Tensor, Tensor]:
        return self.indptr, self.indices

    @property
    def device(self) -> torch.device:
        return self.indptr.device

    @property
    def num_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_entries(self) -> int:
        return len(self.indices)

    @property
    @abstractmethod
    def rows(self) -> Tensor: ...
