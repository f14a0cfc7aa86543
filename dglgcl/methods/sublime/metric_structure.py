"""Structure from a metric learner: choose neighbours without gradient, then score only those pairs with it."""

import torch
from torch import Tensor, nn

from dglgcl_kernels import (
    Matrix,
    Neighborhood,
    Pattern,
    SparseMatrix,
    TopK,
    count_blocks,
    sddmm,
    take_rows,
    unit_rows,
)

from ...agreement import sample_edges
from ...errors import InputError
from ...graphs import gcn_operator, normalized, symmetric_shares
from ...knn import nearest_neighbors
from ...randomness import Draws
from .settings import Resolved
from .structure import Structure

_SMALLEST_MEAN_SCORE = 0.01


class MetricStructure(Structure):
    """A pair weighs base + slope * relu(cosine).

    In the paper a chosen pair has no base, and a slope of 1/2 for each end that chose it. A given edge
    that is kept has a base as well, so no score can erase it.
    """

    candidates: Tensor
    searched_at: Tensor

    def __init__(self, learner: nn.Module, features: Matrix, given: SparseMatrix | None, settings: Resolved) -> None:
        super().__init__(features, given, settings)
        self.learner = learner
        self._hops = gcn_operator(given) if given is not None and settings.learner == "gnn" else None
        self._constant = SparseMatrix.identity(len(features), features.device)
        if self.kept is not None:
            self._constant = self._constant + self.kept * (1 - settings.reweighting)
            self._given_in_constant = self._constant.pattern.union(self.kept.pattern)[2]
            self._given_sample = Pattern.from_pairs(*sample_edges(self.kept, Draws(0, "scale")), self.kept.shape)[0]
        width = settings.candidates if settings.neighbors == "candidates" else 0
        self.register_buffer("candidates", torch.zeros(len(features), width, dtype=torch.int32, device=features.device))
        self.register_buffer("searched_at", torch.tensor(-settings.refresh_steps))

    def vectors(self) -> Matrix:
        """The learner's unit vectors for all nodes."""
        return self._vectors(None, self.features, 0)

    def _vectors(self, nodes: Tensor | None, x: Matrix, seed: int) -> Matrix:
        """A GNN learner samples its own two hops."""
        if self._hops is None:
            return unit_rows(self.learner(x, []))
        around = self.sampler.sample(self._hops, nodes, self.settings.fanouts[-1:] * 2, seed)
        blocks = around.blocks(around.estimate(around.of_entries(self._hops.values)))
        return unit_rows(self.learner(take_rows(self.features, around.nodes), blocks))

    def weights(self, pairs: Neighborhood, x: Matrix, draws: Draws) -> Tensor:
        base, slope = (pairs.of_entries(self.table.tensors[name]) for name in ("base", "slope"))
        return torch.addcmul(base, slope, sddmm(pairs.pattern, self._vectors(pairs.nodes, x, draws.seed())).relu_())

    def choose_pairs(self, step: int, order: Tensor, draws: Draws) -> None:
        vectors = self.vectors()
        base, slope = self._pairs(vectors, self.top_k(vectors, step, order, draws))
        self.table.set(base, base=base.values.clone(), slope=slope)

    def top_k(self, vectors: Matrix, step: int, order: Tensor, draws: Draws) -> Tensor:
        """The (n, k) neighbours for an epoch, by the rule that `neighbors` names."""
        s, seed = self.settings, draws.seed()
        if s.neighbors == "exact":
            return nearest_neighbors(vectors, s.k, exact=True, seed=seed).ids
        if s.neighbors == "batch":
            best = TopK.empty(len(order), s.k, order.device)
        else:
            best = self._rescored_candidates(vectors, step, seed)
        best.search_blocks(vectors, order, count_blocks(len(order), s.search_batch_size), seed)
        if best.ids.min() < 0:
            raise InputError("the learner's vectors are no longer finite; lower learner_lr")
        if s.neighbors == "candidates":
            self.candidates = best.ids  # What a batch turns up stays a candidate.
        return best.ids[:, : s.k]

    def _rescored_candidates(self, vectors: Matrix, step: int, seed: int) -> TopK:
        if step >= self.searched_at + self.settings.refresh_steps:
            self.candidates = nearest_neighbors(vectors, self.settings.candidates, seed=seed).ids
            self.searched_at.fill_(step)
        scores = sddmm(Pattern.from_table(self.candidates, len(vectors)), vectors).view(self.candidates.shape)
        scores, ranking = scores.sort(dim=1, descending=True, stable=True)
        return TopK(scores, self.candidates.gather(1, ranking))

    def _pairs(self, vectors: Matrix, ids: Tensor) -> tuple[SparseMatrix, Tensor]:
        """The table for these neighbours, with its bases, and its slopes."""
        s, chosen = self.settings, symmetric_shares(ids)
        pattern, constant_at, chosen_at = self._constant.pattern.union(chosen.pattern)
        base = chosen.values.new_zeros(pattern.num_entries).index_add_(0, constant_at, self._constant.values)
        slope, gain = torch.zeros_like(base), 1.0
        if self.kept is not None:
            # Cosines have no common scale across data sets, so each kind of pair is measured against its own mean.
            some = torch.arange(0, len(ids), 1 + len(ids) // 2048, device=ids.device)
            chosen_sample = Pattern.from_pairs(some.repeat_interleave(s.k), ids[some].reshape(-1), chosen.shape)[0]
            gain = s.feature_weight / _mean_score(chosen_sample, vectors)
            given_slopes = self.kept.values * (s.reweighting / _mean_score(self._given_sample, vectors))
            slope.index_add_(0, constant_at.index_select(0, self._given_in_constant), given_slopes)
        return SparseMatrix(pattern, base), slope.index_add_(0, chosen_at, chosen.values * gain)

    @torch.no_grad()
    def final_graph(self) -> SparseMatrix:
        s, vectors = self.settings, self.vectors()
        ids = nearest_neighbors(vectors, s.k, exact=s.neighbors == "exact" or None, seed=s.seed).ids
        base, slope = self._pairs(vectors, ids)
        weights = base.values + slope * sddmm(base.pattern, vectors).relu_()
        return normalized(base.with_values(weights).select(weights > 0))


def _mean_score(pairs: Pattern, vectors: Matrix) -> float:
    return max(_SMALLEST_MEAN_SCORE, float(sddmm(pairs, vectors).relu_().mean()))
