"""Tiled top-k: inner products a tile at a time, merged into each row's running best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeGuard

import torch
from torch import Tensor

from .cpu.topk import merge_columns
from .dispatch import backend
from .matrix import Matrix, SparseMatrix, floats, row_range, take_rows
from .memory import copied, new_floats, new_ids
from .pattern import Pattern
from .products import matmul, sddmm

_TILE_ELEMENTS = 2**20
_TILE_KEYS = 2048
_MERGED_UP_TO = 48
_FUSED_UP_TO = 64  # On a GPU, a longer list of neighbours does not fit in registers.
_GPU_TILE_GAIN = 4  # Each side of a tile is this many times longer there.


def _scores(queries: Matrix, transposed_keys: Matrix, bias: Tensor | None) -> Tensor:
    if not isinstance(transposed_keys, SparseMatrix):
        return matmul(queries, transposed_keys.to_dense(), bias)
    tile = new_floats(len(queries), transposed_keys.shape[1], device=queries.device)
    assert isinstance(queries, SparseMatrix)
    backend.sparse_product(
        queries.pattern, floats(queries.values), transposed_keys.pattern, floats(transposed_keys.values), tile
    )
    return tile if bias is None else tile.add_(bias)


def kth_smallest(values: Tensor, k: int) -> Tensor:
    """torch's `kthvalue` takes three times the memory and, on CUDA, gives the whole vector to one block of threads."""
    if not values.is_cpu:
        return values.sort().values[k - 1]
    (scratch := copied(values)).numpy().partition(k - 1)
    return scratch[k - 1].clone()


def best_columns(scores: Tensor, k: int) -> Tensor:
    """The indices of `topk`. On the CPU, the merge skips whole vectors of scores that are too low."""
    if not scores.is_cpu or k > _MERGED_UP_TO:
        return scores.topk(k).indices
    best, (rows, columns) = TopK.empty(len(scores), k), (torch.arange(size, dtype=torch.int32) for size in scores.shape)
    backend.merge_tile(floats(scores), -1 - rows, columns, rows, 0, best.scores, best.ids)
    return best.ids.long().clamp_(min=0)  # A row of NaN fills no place.


@dataclass
class TopK:
    """The best keys of each query so far, in descending order. Unfilled places hold id -1."""

    scores: Tensor
    ids: Tensor

    @staticmethod
    def empty(queries: int, k: int, device: torch.device | None = None) -> TopK:
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        scores = new_floats(queries, k, device=device or torch.device("cpu")).fill_(-torch.inf)
        return TopK(scores, new_ids(queries * k, scores.device).view(queries, k).fill_(-1))

    def _fused(self, vectors: Matrix) -> TypeGuard[Tensor]:
        return isinstance(vectors, Tensor) and not vectors.is_cpu and self.ids.shape[1] <= _FUSED_UP_TO

    @torch.no_grad()
    def search_blocks(self, vectors: Matrix, order: Tensor, blocks: int, seed: int = 0) -> None:
        """Cut the distinct rows `order` into near-equal blocks, and offer each block to itself."""
        order = order.int().contiguous()
        if self._fused(vectors):
            return backend.search(floats(vectors), None, order, order, order, blocks, seed, self.scores, self.ids)
        size, longer = divmod(len(order), blocks)
        at_once = 0 if order.is_cpu or not size else _GPU_TILE_GAIN**2 * _TILE_ELEMENTS // (size + 1) ** 2
        if not at_once:
            for block in order.tensor_split(blocks):
                self.search(vectors, block, block, seed=seed)
            return
        for part, length in zip(order.tensor_split([longer * (size + 1)]), (size + 1, size), strict=True):
            for rows in part.split(at_once * length) if len(part) else []:
                self._search_equal_blocks(vectors, rows, length, seed)

    def _search_equal_blocks(self, vectors: Matrix, rows: Tensor, length: int, seed: int) -> None:
        """Many small blocks as one SDDMM, because a GPU would idle between them."""
        local = torch.arange(len(rows), dtype=torch.int32, device=rows.device)
        mates = (local // length * length)[:, None] + local[:length]
        tile = sddmm(Pattern.from_table(mates, len(rows)), take_rows(vectors, rows)).view(mates.shape)
        backend.merge_tile(tile, rows, rows[mates], rows, seed, self.scores, self.ids)

    @torch.no_grad()
    def search(
        self,
        vectors: Matrix,
        queries: Tensor,
        keys: Tensor,
        *,
        slots: Tensor | None = None,
        bias: Tensor | None = None,
        seed: int = 0,
        mutual: bool = False,
    ) -> None:
        """Offer the rows `keys` of `vectors` to the rows `queries`, scored by inner product plus bias[key].

        Query q updates list slots[q], by default its own row's; no list may be named twice. A row never takes
        itself or a key that it already has, and the seed breaks ties. With `mutual`, the same products also
        offer the queries to the keys, which must be distinct.
        """
        if mutual and (slots is not None or bias is not None or not self.ids.is_cpu):
            raise ValueError("a mutual search is for the CPU, without slots or a bias")
        gain = 1 if self.ids.is_cpu else _GPU_TILE_GAIN
        among_themselves = queries is keys and len(keys) <= gain * _TILE_KEYS
        queries, keys = queries.int().contiguous(), keys.int().contiguous()
        slots = queries if slots is None else slots.int().contiguous()
        if len(slots) != len(queries) or (len(slots) and not 0 <= slots.min() <= slots.max() < len(self.ids)):
            raise IndexError(f"each query needs one of the {len(self.ids)} lists")
        if not len(keys) or not len(queries):
            return
        if self._fused(vectors):
            return backend.search(floats(vectors), bias, queries, keys, slots, 1, seed, self.scores, self.ids)
        asking = take_rows(vectors, queries)
        for key_ids in keys.split(gain * _TILE_KEYS):
            offered = asking if among_themselves else take_rows(vectors, key_ids)
            columns = offered.transpose() if isinstance(offered, SparseMatrix) else offered.to_dense().T.contiguous()
            key_bias = None if bias is None else bias.index_select(0, key_ids)
            height = gain**2 * _TILE_ELEMENTS // len(key_ids)
            for start in range(0, len(queries), height):
                tile = _scores(row_range(asking, start, start + height), columns, key_bias)
                rows = slice(start, start + height)
                backend.merge_tile(tile, queries[rows], key_ids, slots[rows], seed, self.scores, self.ids)
                if mutual:
                    merge_columns(tile, queries[rows], key_ids, seed, self.scores, self.ids)
