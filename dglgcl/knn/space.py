"""The rows under search, with their scoring rule."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dglgcl._utils.runtime import Runtime
from dglgcl_kernels import Matrix, Pattern, TopK, by_blocks, copied, sddmm

from . import faiss_gpu

SPARE = 3
"""Asked of FAISS beyond k: for the row itself, for a zero row, which is near all unit rows, and to see a tie."""
_QUERIES_AT_ONCE = 32_768


@dataclass(frozen=True)
class Space:
    """Row j scores <x_i, x_j> + bias[j] for row i; a bias of -|x_j|^2 / 2 ranks by Euclidean distance."""

    vectors: Matrix
    bias: Tensor | None
    tie_seed: int
    runtime: Runtime

    @property
    def everyone(self) -> Tensor:
        return torch.arange(len(self.vectors), device=self.vectors.device)

    def own(self, rows: Tensor) -> Tensor:
        """Those that this rank searches for."""
        ranks = self.runtime.ranks
        return rows if ranks.count == 1 else rows[rows % ranks.count == ranks.rank]

    def from_all_ranks(self, ids: Tensor) -> Tensor:
        if (ranks := self.runtime.ranks).count > 1:
            rows = self.own(self.everyone)
            ids[ranks.joined(rows)] = ranks.joined(ids[rows])
        return ids

    def offer(
        self, best: TopK, queries: Tensor, keys: Tensor, slots: Tensor | None = None, mutual: bool = False
    ) -> None:
        best.search(self.vectors, queries, keys, slots=slots, bias=self.bias, seed=self.tie_seed, mutual=mutual)

    @property
    def can_be_mutual(self) -> bool:
        return self.bias is None and self.vectors.device.type == "cpu"

    def pooled(self, best: TopK) -> TopK:
        """The best of what the ranks have found for each row."""
        own, k, ranks = best.ids, best.ids.shape[1], self.runtime.ranks
        for rank in range(ranks.count if ranks.count > 1 else 0):
            best = self.best_hints(torch.cat([best.ids, ranks.tensor_from(rank, own)], 1), k)
        return best

    def search_all(self, queries: Tensor, k: int) -> TopK:
        """The exact neighbours, with a list for each query."""
        best, keys = TopK.empty(len(queries), k, queries.device), self.everyone
        pieces = torch.arange(len(queries), device=queries.device).split(_QUERIES_AT_ONCE)
        for slots in self.runtime.progress.track(pieces, "Exact neighbours"):
            self.offer(best, queries[slots], keys, slots)
        return best

    def ranked(self, candidates: Tensor, k: int) -> tuple[TopK, Tensor]:
        """The best k of each row's more than k candidates, and whether the next one ties with the last of them."""
        ids, everyone = copied(candidates, torch.int32).clamp_(min=0), self.everyone
        products = sddmm(Pattern.from_table(ids, len(ids)), self.vectors).view(ids.shape)

        def rank(rows: slice) -> list[Tensor]:
            scores = products[rows] if self.bias is None else products[rows] + self.bias[ids[rows]]
            unusable = (candidates[rows] < 0) | (candidates[rows] == everyone[rows, None]) | scores.isnan()
            scores, order = scores.masked_fill_(unusable, -torch.inf).sort(dim=1, descending=True)
            best = ids[rows].masked_fill_(unusable, -1).gather(1, order[:, :k])
            return [scores[:, :k].contiguous(), best, scores[:, k] == scores[:, k - 1]]

        scores, best, is_tied = by_blocks(len(ids), rank)
        return TopK(scores, best), is_tied

    def best_hints(self, hints: Tensor, k: int) -> TopK:
        """Hints may repeat, and be fewer than k."""

        def distinct(rows: slice) -> list[Tensor]:
            ids = torch.nn.functional.pad(hints[rows], (0, max(0, k + 1 - hints.shape[1])), value=-1).sort(1).values
            ids[:, 1:].masked_fill_(ids[:, 1:] == ids[:, :-1], -1)
            return [ids]

        return self.ranked(by_blocks(len(hints), distinct)[0], k)[0]

    def search_exactly(self, k: int) -> TopK:
        asking = self.own(self.everyone)
        if isinstance(self.vectors, Tensor) and faiss_gpu.usable(self.vectors, k + SPARE):
            self.runtime.record_search("FAISS GPU, flat")
            best, tied = self.ranked(faiss_gpu.GpuIndex(self.vectors).search(k + SPARE, asking), k)
            asking = asking[tied[asking]]  # FAISS gives every tie to the same few rows, which would become hubs.
        else:
            self.runtime.record_search("tiled top-k, exact")
            best = TopK.empty(len(self.vectors), k, asking.device)
        found = self.search_all(asking, k)
        best.scores[asking], best.ids[asking] = found.scores, found.ids
        return best
