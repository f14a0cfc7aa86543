"""The multi-scale readout: several views of each node side by side, under one saved projection."""

from collections.abc import Iterable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from dglgcl._graph import mean_operator
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl.structure.proximity import spread
from dglgcl_kernels import SparseMatrix, linear, product, spmm

from .basis import Basis, RowNormalizer, main_axes, mixed

Scales = Iterable[tuple[str, Tensor]]
"""Each array may be overwritten as soon as the next is asked for."""

PATH = "path"
"""Starts the name of a scale that only some nodes have."""
NEAR_HOPS = 2
_RESTART = 0.02
_PATH_HOPS = 12


def ranges(own: Tensor, operator: SparseMatrix, hops: int, runtime: Runtime = PLAIN) -> Iterator[Tensor]:
    """Personalised PageRank after two hops, and after `hops`. An array that is not given out is used again."""
    spare, reached = list[Tensor](), own

    def hop(source: Tensor, start: int, stop: int) -> Tensor:
        return spmm(operator.row_range(start, stop), source).lerp_(own[start:stop], _RESTART)

    for done in range(1, hops + 1):
        out = spare.pop() if spare else runtime.new_array(own.device, *own.shape)
        spare += [reached] * (done - 1 not in (0, NEAR_HOPS))
        reached = runtime.fill(out, partial(hop, reached))
        yield from [reached] * (NEAR_HOPS, hops).count(done)


def regions(own: Tensor, graph: SparseMatrix, width: int) -> Tensor:
    """Proximity coordinates that start from the features, so they do not depend on how the nodes are numbered."""
    waves = linear(own, 3 * Draws(0, "waves").normal(own.shape[1], width).to(own.device)).cos_()
    waves[:, : own.shape[1]] = 8 * own[:, :width]
    return spread(graph, waves)


def along(own: Tensor, path: SparseMatrix) -> Tensor:
    """The sum of what walks on a relation meet. A node with no step to take gets zeros."""
    means, total = mean_operator(path), torch.zeros_like(own)
    for _ in range(_PATH_HOPS):
        total += (own := spmm(means, own))
    return total


class Readout(nn.Module):
    """Each scale is normalised and weighed. `projection` holds the weights, and keeps the main directions of it all."""

    projection: Tensor

    def __init__(self, basis: Basis, roles: Basis | None, widths: dict[str, int], out_dim: int) -> None:
        super().__init__()
        self.basis, self.roles, self.widths = basis, roles, widths
        self.normalizers = nn.ModuleDict(
            {name: RowNormalizer(width, name.startswith(PATH)) for name, width in widths.items()}
        )
        self.register_buffer("projection", torch.zeros(sum(widths.values()), out_dim))

    def fit(self, sampled: Scales, weights: dict[str, float], draws: Draws) -> Tensor:
        """From the same rows of each scale. Returns their embeddings."""
        normalized = {}
        for name, rows in sampled:
            self.normalizers[name].fit(rows)  # type: ignore[operator]
            normalized[name] = self.normalizers[name](rows)
        joined, width = torch.cat([normalized[name] for name in self.widths], 1), self.projection.shape[1]
        factors = torch.cat(
            [
                torch.full((columns, 1), weights.get(name, 1), dtype=torch.float32)
                for name, columns in self.widths.items()
            ]
        )
        moments = product(joined.T, joined).cpu() * factors * factors.T
        self.projection = (factors * mixed(main_axes(moments, width), width, draws)).to(joined.device)
        return product(joined, self.projection)

    def forward(self, scales: Scales, count: int, runtime: Runtime = PLAIN) -> Tensor:
        """The scales are added one after the other, so their concatenation is never held."""
        device, width = self.projection.device, self.projection.shape[1]
        parts = dict(zip(self.widths, self.projection.split(list(self.widths.values())), strict=True))
        out, is_begun = runtime.new_array(device, count, width, is_output=True), False

        def add(name: str, rows: Tensor, start: int, stop: int) -> Tensor:
            return product(self.normalizers[name](rows[start:stop]), parts[name], out[start:stop], add=is_begun)

        for name, rows in scales:
            runtime.fill_own(out, partial(add, name, rows))
            is_begun = True
            del rows
        return runtime.complete(out, is_output=True)
