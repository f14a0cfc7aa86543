"""The rows under search, with their scoring rule."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, TopK

from ..progress import track

_QUERIES_AT_ONCE = 32_768


@dataclass(frozen=True)
class Space:
    """Row j scores <x_i, x_j> + bias[j] for row i; a bias of -|x_j|^2 / 2 ranks by Euclidean distance."""

    vectors: Matrix
    bias: Tensor | None
    tie_seed: int

    def offer(self, best: TopK, queries: Tensor, keys: Tensor, slots: Tensor | None = None) -> None:
        best.search(self.vectors, queries, keys, slots=slots, bias=self.bias, seed=self.tie_seed)

    def search_all(self, queries: Tensor, k: int) -> TopK:
        """The exact neighbours, with a list for each query."""
        best, keys = TopK.empty(len(queries), k), torch.arange(len(self.vectors))
        for slots in track(torch.arange(len(queries)).split(_QUERIES_AT_ONCE), "Exact neighbours"):
            self.offer(best, queries[slots], keys, slots)
        return best
