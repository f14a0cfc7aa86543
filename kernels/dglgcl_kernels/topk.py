"""Tiled top-k: inner products a tile at a time, merged into each row's running best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from .cpu import products
from .cpu import topk as cpu
from .matrix import Matrix, SparseMatrix, floats, row_range, take_rows
from .memory import new_floats
from .products import matmul

_TILE_ELEMENTS = 2**20
_TILE_KEYS = 2048


def _scores(queries: Matrix, transposed_keys: Matrix, bias: Tensor | None) -> Tensor:
    if isinstance(transposed_keys, Tensor):
        return matmul(queries, transposed_keys, bias)
    tile = new_floats(len(queries), transposed_keys.shape[1])
    both = cast("list[SparseMatrix]", [queries, transposed_keys])
    products.sparse_product(*(a for m in both for a in (m.pattern.indptr, m.pattern.indices, floats(m.values))), tile)
    return tile if bias is None else tile.add_(bias)


@dataclass
class TopK:
    """The best keys of each query so far, in descending order. Unfilled places hold id -1."""

    scores: Tensor
    ids: Tensor

    @staticmethod
    def empty(queries: int, k: int) -> TopK:
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        return TopK(torch.full((queries, k), -torch.inf), torch.full((queries, k), -1, dtype=torch.int32))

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
    ) -> None:
        """Offer the rows `keys` of `vectors` to the rows `queries`, scored by inner product plus bias[key].

        Query q updates list slots[q], by default its own row's; no list may be named twice. A row never takes
        itself or a key that it already has, and the seed breaks ties.
        """
        among_themselves = queries is keys and len(keys) <= _TILE_KEYS
        queries, keys = queries.int().contiguous(), keys.int().contiguous()
        slots = queries if slots is None else slots.int().contiguous()
        if len(slots) != len(queries) or (len(slots) and not 0 <= slots.min() <= slots.max() < len(self.ids)):
            raise IndexError(f"each query needs one of the {len(self.ids)} lists")
        if not len(keys) or not len(queries):
            return
        asking = take_rows(vectors, queries)
        for key_ids in keys.split(_TILE_KEYS):
            offered = asking if among_themselves else take_rows(vectors, key_ids)
            columns = offered.transpose() if isinstance(offered, SparseMatrix) else offered.T
            key_bias = None if bias is None else bias.index_select(0, key_ids)
            height = _TILE_ELEMENTS // len(key_ids)
            for start in range(0, len(queries), height):
                tile = _scores(row_range(asking, start, start + height), columns, key_bias)
                rows = slice(start, start + height)
                cpu.merge_tile(tile, queries[rows], key_ids, slots[rows], seed, self.scores, self.ids)
