"""How well a score finds each node's held-out edges among all the nodes that it could link to."""

from typing import NamedTuple

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, product

RECALL_AT = 10
_QUERIES, _LEAST_QUERIES, _SCORES, _SCORES_AT_ONCE = 5000, 256, 2**27, 2**24


class Factors(NamedTuple):
    """A pair (i, j) scores asking[i] . offered[j]."""

    asking: Tensor
    offered: Tensor


class Ranking:
    """`held` has the (2, m) held-out edges. In a bipartite graph the first `side` asks, and the other is offered."""

    def __init__(self, known: Pattern, held: Tensor, side: Tensor | None) -> None:
        both = torch.cat([held, held.flip(0)], 1)
        both = both if side is None else both[:, side[both[0]]]
        self._candidates = torch.arange(known.num_rows) if side is None else (~side).nonzero()[:, 0]
        asking, most = both[0].unique(), min(_QUERIES, max(_LEAST_QUERIES, _SCORES // len(self._candidates)))
        queries = asking[Draws(0, "queries").subset(len(asking), most)]
        wanted = Pattern.from_pairs(both[0], both[1], (known.num_rows,) * 2)[0]
        self._is_bipartite = side is not None
        self._parts = [
            (rows, *(self._places(pattern.take_rows(rows)[0]) for pattern in (known, wanted)))
            for rows in queries.split(max(32, _SCORES_AT_ONCE // len(self._candidates)))
        ]

    def _places(self, rows: Pattern) -> tuple[Tensor, Tensor]:
        return rows.rows.long(), torch.searchsorted(self._candidates, rows.indices.long())

    def scores(self, factors: Factors, k: int = RECALL_AT) -> dict[str, float]:
        """The means over the asking nodes, in percent. A tie counts as half a place."""
        offered, recalls, reciprocals = factors.offered.cpu(), [], []
        offered = offered[self._candidates] if self._is_bipartite else offered
        for rows, known, (query, wanted) in self._parts:
            tile = product(offered, factors.asking[rows].cpu().T).T.contiguous()
            tile[known] = -torch.inf
            if not self._is_bipartite:
                tile[torch.arange(len(rows)), rows] = -torch.inf
            top = tile.topk(min(k, tile.shape[1])).indices
            found = (top[query] == wanted[:, None]).any(1).float()
            recalls.append(query.bincount(found, len(rows)) / query.bincount(minlength=len(rows)))
            best = torch.full((len(rows),), -torch.inf).scatter_reduce_(0, query, tile[query, wanted], "amax")[:, None]
            reciprocals.append(2 / ((tile > best).count_nonzero(1) + (tile >= best).count_nonzero(1) + 1))
        means = (100 * float(torch.cat(values).mean()) for values in (recalls, reciprocals))
        return dict(zip((f"recall@{k}", "mrr"), means, strict=True))
