"""FGP: a free parameter for each candidate pair, and no dense matrix."""

import math

import torch
from torch import Tensor, nn

from dglgcl._graph import from_scipy, normalized, symmetric_shares, to_scipy, undirected, with_symmetry
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import nearest_neighbors
from dglgcl_kernels import Matrix, Neighborhood, Pattern, Sampler, SparseMatrix, sample_entries

from .settings import Resolved
from .structure import Structure

_BACKGROUND = math.exp(-6)


def _two_hop_pairs(given: SparseMatrix, fanout: int, seed: int) -> SparseMatrix:
    """Thinning the graph first bounds the pairs that a hub can cause."""
    pattern, _, scales = sample_entries(given, torch.arange(len(given), device=given.device), fanout, seed)
    thinned = to_scipy(SparseMatrix(pattern, scales))
    reached = from_scipy(thinned @ thinned).to(given.device).pattern
    return undirected(reached.rows, reached.indices, len(given))


class FreeStructure(Structure):
    """A pair weighs the mean of ELU(omega) + 1 over its two directions."""

    def __init__(
        self, features: Matrix, given: SparseMatrix | None, settings: Resolved, sampler: Sampler, runtime: Runtime
    ) -> None:
        super().__init__(features, given, settings, sampler, runtime)
        s, size, device = settings, len(features), features.device
        nearest = nearest_neighbors(features, s.candidates, s.metric, seed=s.seed, runtime=runtime).ids
        chosen = Pattern.from_table(nearest[:, : s.k].sort(1).values, size)
        start = SparseMatrix.ones(chosen)
        if self.kept is not None:
            start = start * s.feature_weight + self.kept
        if s.neighbors == "exact":
            others = SparseMatrix.ones(Pattern.from_table(torch.arange(size, device=device).expand(size, -1), size))
        else:
            others = symmetric_shares(nearest)
            if given is not None:
                others = others + given
            if given is not None and s.two_hop_fanout:
                others = others + _two_hop_pairs(given, s.two_hop_fanout, Draws(s.seed, "two hops").seed())
        start = with_symmetry(start + SparseMatrix.identity(size, device) + others * 0)
        self.table.set(start)
        self.omega = nn.Parameter(
            torch.where(start.values > 1, start.values - 1, start.values.clamp(_BACKGROUND).log())
        )

    def weights(self, pairs: Neighborhood, x: Matrix, draws: Draws) -> Tensor:
        mirror = self.table.pattern.mirror
        if pairs.entries is None:
            directed = _positive(self.omega)
            return (directed + directed.index_select(0, mirror)) / 2
        both = torch.cat([pairs.entries, pairs.of_entries(mirror)]).long()
        return _positive(self.omega.gather(0, both, sparse_grad=True)).view(2, -1).mean(0)

    @torch.no_grad()
    def final_graph(self) -> SparseMatrix:
        weights = self.weights(Neighborhood(self.table.pattern), self.features, Draws(0, "unused"))
        return normalized(self.table.matrix.with_values(weights))


def _positive(omega: Tensor) -> Tensor:
    return nn.functional.elu(omega) + 1
