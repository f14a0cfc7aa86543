"""The proximity features of a graph that has no others, kept so that the graph can grow."""

from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._graph import mean_operator, sample_edges
from dglgcl._utils.randomness import Draws
from dglgcl.structure.proximity import spread
from dglgcl_kernels import SparseMatrix, spmm, unit_rows

_PLACING_HOPS = 10


class Positions(nn.Module):
    """Known nodes keep their rows, and new ones get their neighbours' mean. Another graph gets rows of its own."""

    keys: Tensor
    table: Tensor
    closeness: Tensor
    """The mean cosine across the fitted graph's edges."""

    def __init__(self, width: int, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.register_buffer("keys", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("table", torch.zeros(0, width, dtype=torch.float16))
        self.register_buffer("closeness", torch.zeros(()))

    def _random(self, count: int) -> Tensor:
        return Draws(self.seed, "positions").normal(count, self.table.shape[1]).to(self.table.device)

    def fit(self, graph: SparseMatrix, keys: Tensor) -> None:
        self._keep(graph, keys, spread(graph, self._random(len(graph))).half())

    def take_in(self, graph: SparseMatrix, keys: Tensor) -> None:
        """New nodes become known ones, so that the graph can go on growing."""
        self._keep(graph, keys, self(graph, keys).half())

    def _keep(self, graph: SparseMatrix, keys: Tensor, rows: Tensor) -> None:
        self.keys, order = keys.to(graph.device).sort()
        self.table = rows[order]
        self.closeness.fill_(_closeness(graph, rows, torch.ones_like(order, dtype=torch.bool)))

    def forward(self, graph: SparseMatrix, keys: Tensor) -> Tensor:
        keys = keys.to(graph.device)
        places = torch.searchsorted(self.keys, keys).clamp_(max=len(self.keys) - 1)
        known, rows = self.keys[places] == keys, self.table[places].float()
        # Any graph has nodes 0, 1, 2 and so on. They are the fitted ones only if its edges join close rows.
        least = float(self.closeness) - abs(float(self.closeness)) / 2
        if 2 * int(known.sum()) < len(known) or _closeness(graph, rows, known) < least:
            return spread(graph, self._random(len(graph)))
        new = (~known).nonzero()[:, 0]
        if len(new):
            means, rows[new] = mean_operator(graph.take_rows(new)), 0
            for _ in range(_PLACING_HOPS):
                rows[new] = spmm(means, rows)
            rows[new] = unit_rows(rows[new] + 1e-5 * self._random(len(new)))  # For those that no known node reaches.
        return rows

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        count = len(state_dict[f"{prefix}keys"])
        self.keys, self.table = self.keys.new_empty(count), self.table.new_empty(count, self.table.shape[1])
        super()._load_from_state_dict(state_dict, prefix, *others)


def _closeness(graph: SparseMatrix, rows: Tensor, known: Tensor) -> float:
    sources, targets = sample_edges(graph, Draws(0, "closeness"))
    both = known[sources] & known[targets]
    cosines = (rows[sources[both]].float() * rows[targets[both]].float()).sum(1)
    return float(cosines.mean()) if len(cosines) else 1
