"""The multi-scale readout: several views of each node side by side, under one saved projection."""

from collections.abc import Iterable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from dglgcl_kernels import SparseMatrix, linear, new_floats, spmm

from ..randomness import Draws
from ..structure.proximity import spread
from .basis import Basis, Leveller, main_axes, mixed
from .inference import Allocate, by_rows

Scales = Iterable[tuple[str, Tensor]]
"""Each array may be overwritten as soon as the next is asked for."""

NEAR_HOPS = 2
_RESTART = 0.02


def ranges(own: Tensor, operator: SparseMatrix, hops: int, allocate: Allocate | None = None) -> Iterator[Tensor]:
    """Personalised PageRank after two hops, and after `hops`. Two arrays take turns."""
    new = allocate or partial(new_floats, device=own.device)
    arrays, reached = [new(*own.shape), new(*own.shape)], own

    def hop(source: Tensor, target: Tensor) -> Tensor:
        def compute(start: int, stop: int) -> Tensor:
            return spmm(operator.row_range(start, stop), source).lerp_(own[start:stop], _RESTART)

        return by_rows(lambda *_: target, own.device, len(own), own.shape[1], compute)

    for done in range(1, hops + 1):
        reached = hop(reached, arrays[done % 2])
        yield from [reached] * (NEAR_HOPS, hops).count(done)


def regions(own: Tensor, graph: SparseMatrix, width: int) -> Tensor:
    """Proximity coordinates that start from the features, so they do not depend on how the nodes are numbered."""
    waves = linear(own, 3 * Draws(0, "waves").normal(own.shape[1], width).to(own.device)).cos_()
    waves[:, : own.shape[1]] = 8 * own[:, :width]
    return spread(graph, waves)


class Readout(nn.Module):
    """Each scale is levelled and weighed. `projection` holds the weights, and keeps the main directions of it all."""

    projection: Tensor

    def __init__(self, basis: Basis, widths: dict[str, int], out_dim: int) -> None:
        super().__init__()
        self.basis, self.widths = basis, widths
        self.levellers = nn.ModuleDict({name: Leveller(width) for name, width in widths.items()})
        self.register_buffer("projection", torch.zeros(sum(widths.values()), out_dim))

    def fit(self, sampled: Scales, weights: dict[str, float], draws: Draws) -> Tensor:
        """From the same rows of each scale. Returns their embeddings."""
        levelled = {}
        for name, rows in sampled:
            self.levellers[name].fit(rows)  # type: ignore[operator]
            levelled[name] = self.levellers[name](rows)
        joined, width = torch.cat([levelled[name] for name in self.widths], 1), self.projection.shape[1]
        factors = torch.cat([torch.full((columns, 1), weights[name]) for name, columns in self.widths.items()])
        moments = (joined.T @ joined).cpu() * factors * factors.T
        self.projection = (factors * mixed(main_axes(moments, width), width, draws)).to(joined.device)
        return joined @ self.projection

    def forward(self, scales: Scales, count: int, allocate: Allocate | None = None) -> Tensor:
        """The scales are added one after the other, so their concatenation is never held."""
        device, width = self.projection.device, self.projection.shape[1]
        parts = dict(zip(self.widths, self.projection.split(list(self.widths.values())), strict=True))
        out = (allocate or partial(new_floats, device=device))(count, width).zero_()

        def add(name: str, rows: Tensor, start: int, stop: int) -> Tensor:
            return out[start:stop].addmm_(self.levellers[name](rows[start:stop]), parts[name])

        for name, rows in scales:
            by_rows(lambda *_: out, device, count, width, partial(add, name, rows))
            del rows
        return out
