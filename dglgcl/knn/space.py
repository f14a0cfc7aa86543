"""The rows under search, with their scoring rule."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Pattern, TopK, sddmm

from ..progress import track
from . import faiss_gpu
from .engines import record_search

SPARE = 3
"""Asked of FAISS beyond k: for the row itself, for a zero row, which is near all unit rows, and to see a tie."""
_QUERIES_AT_ONCE = 32_768


@dataclass(frozen=True)
class Space:
    """Row j scores <x_i, x_j> + bias[j] for row i; a bias of -|x_j|^2 / 2 ranks by Euclidean distance."""

    vectors: Matrix
    bias: Tensor | None
    tie_seed: int

    @property
    def everyone(self) -> Tensor:
        return torch.arange(len(self.vectors), device=self.vectors.device)

    def offer(self, best: TopK, queries: Tensor, keys: Tensor, slots: Tensor | None = None) -> None:
        best.search(self.vectors, queries, keys, slots=slots, bias=self.bias, seed=self.tie_seed)

    def search_all(self, queries: Tensor, k: int) -> TopK:
        """The exact neighbours, with a list for each query."""
        best, keys = TopK.empty(len(queries), k, queries.device), self.everyone
        for slots in track(
            torch.arange(len(queries), device=queries.device).split(_QUERIES_AT_ONCE), "Exact neighbours"
        ):
            self.offer(best, queries[slots], keys, slots)
        return best

    def ranked(self, candidates: Tensor, k: int) -> tuple[TopK, Tensor]:
        """The best k of each row's more than k candidates, and whether the next one ties with the last of them."""
        ids = candidates.clamp(min=0)
        scores = sddmm(Pattern.from_table(ids, len(ids)), self.vectors).view(ids.shape)
        scores = scores if self.bias is None else scores + self.bias[ids]
        unusable = (candidates < 0) | (candidates == self.everyone[:, None]) | scores.isnan()
        scores, order = scores.masked_fill_(unusable, -torch.inf).sort(dim=1, descending=True)
        ids = ids.masked_fill_(unusable, -1).gather(1, order[:, :k]).int()
        return TopK(scores[:, :k].contiguous(), ids), scores[:, k] == scores[:, k - 1]

    def search_exactly(self, k: int) -> TopK:
        if not isinstance(self.vectors, Tensor) or not faiss_gpu.usable(self.vectors, k + SPARE):
            record_search("tiled top-k, exact")
            return self.search_all(self.everyone, k)
        record_search("FAISS GPU, flat")
        best, tied = self.ranked(faiss_gpu.GpuIndex(self.vectors).search(k + SPARE, self.everyone), k)
        again = tied.nonzero()[:, 0]  # FAISS gives every tie to the same few rows, which would become hubs.
        fair = self.search_all(again, k)
        best.scores[again], best.ids[again] = fair.scores, fair.ids
        return best
