"""How well a score finds each node's held-out edges among all the nodes that it could link to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, best_columns, new_floats, product

RECALL_AT = 10
_QUERIES, _LEAST_QUERIES, _SCORES, _SCORES_AT_ONCE = 5000, 256, 2**27, 2**21


class Factors(NamedTuple):
    """A pair (i, j) scores asking[i] . offered[j]."""

    asking: Tensor
    offered: Tensor


class Ranking:
    """`held` has the (2, m) held-out edges. In a bipartite graph the first `side` asks, and the other is offered."""

    def __init__(self, known: Pattern, held: Tensor, side: Tensor | None, most: int = _QUERIES) -> None:
        both = torch.cat([held, held.flip(0)], 1)
        both = both if side is None else both[:, side[both[0]]]
        self._candidates = torch.arange(known.num_rows) if side is None else (~side).nonzero()[:, 0]
        asking, most = both[0].unique(), min(most, max(_LEAST_QUERIES, _SCORES // len(self._candidates)))
        queries = asking[Draws(0, "queries").subset(len(asking), most)]
        wanted = Pattern.from_pairs(both[0], both[1], (known.num_rows,) * 2)[0]
        self._is_bipartite = side is not None
        self._parts = [
            (rows, *(self._places(pattern.take_rows(rows)[0]) for pattern in (known, wanted)))
            for rows in queries.split(max(32, _SCORES_AT_ONCE // len(self._candidates)))
        ]

    def _places(self, rows: Pattern) -> tuple[Tensor, Tensor]:
        return rows.rows.long(), torch.searchsorted(self._candidates, rows.indices.long())

    def _tiles(self, factors: Factors) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The scores of some asking nodes, and the rows and columns of their held-out edges."""
        offered = (factors.offered[self._candidates] if self._is_bipartite else factors.offered).cpu().T.contiguous()
        scratch = new_floats(len(self._parts[0][0]), offered.shape[1], device=offered.device)
        for rows, known, (asking, wanted) in self._parts:
            tile = product(factors.asking[rows].cpu(), offered, scratch[: len(rows)])
            tile[known] = -torch.inf
            if not self._is_bipartite:
                tile[torch.arange(len(rows)), rows] = -torch.inf
            yield tile, asking, wanted

    def recall(self, factors: Factors, k: int = RECALL_AT) -> float:
        return _percent([_recalls(*parts, k) for parts in self._tiles(factors)])

    def scores(self, factors: Factors) -> dict[str, float]:
        both = [(_recalls(*parts, RECALL_AT), _reciprocal_ranks(*parts)) for parts in self._tiles(factors)]
        return dict(zip((f"recall@{RECALL_AT}", "mrr"), map(_percent, zip(*both, strict=True)), strict=True))


def _percent(parts: Sequence[Tensor]) -> float:
    return 100 * float(torch.cat([*parts]).mean())


def _recalls(tile: Tensor, rows: Tensor, wanted: Tensor, k: int) -> Tensor:
    found = (best_columns(tile, min(k, tile.shape[1]))[rows] == wanted[:, None]).any(1).float()
    return rows.bincount(found, len(tile)) / rows.bincount(minlength=len(tile))


def _reciprocal_ranks(tile: Tensor, rows: Tensor, wanted: Tensor) -> Tensor:
    """A tie counts as half a place."""
    best = tile.new_full((len(tile),), -torch.inf).scatter_reduce_(0, rows, tile[rows, wanted], "amax")[:, None]
    return 2 / ((tile > best).count_nonzero(1) + (tile >= best).count_nonzero(1) + 1)
