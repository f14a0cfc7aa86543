"""Structure from a metric learner: choose neighbours without gradient, then score only those pairs with it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dglgcl._graph import gcn_operator, normalized, sample_edges, symmetric_shares
from dglgcl._utils.budget import release_pages
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import nearest_neighbors
from dglgcl_kernels import (
    LazyRows,
    Matrix,
    Neighborhood,
    Pattern,
    Rescaled,
    Sampler,
    SparseMatrix,
    TopK,
    by_blocks,
    copied,
    count_blocks,
    gather,
    new_array,
    new_floats,
    pair_scores,
    sddmm,
    stacked_rows,
    take_rows,
    unit_rows,
)

from .relations import RelationWeights
from .settings import Resolved
from .structure import Structure

_SMALLEST_MEAN_SCORE = 0.01
_PAIRS_AT_ONCE = 2**22


class MetricStructure(Structure):
    """A pair weighs base + slope * relu(cosine).

    In the paper a chosen pair has no base, and a slope of 1/2 for each end that chose it. A given edge
    that is kept has a base as well, so no score can erase it.
    """

    candidates: Tensor
    searched_at: Tensor

    def __init__(
        self,
        learner: nn.Module,
        features: Matrix,
        given: SparseMatrix | None,
        settings: Resolved,
        sampler: Sampler,
        runtime: Runtime,
        context: Matrix | None = None,
        relations: tuple[RelationWeights, Tensor] | None = None,
    ) -> None:
        """With a `context`, the learner reads that in place of the features. `relations` are of `given`'s entries."""
        super().__init__(features, given, settings, sampler, runtime)
        self.learner, self._context = learner, context
        self.relation_weights = relations[0] if relations else None
        self._relations = relations[1] if relations else None
        self._hops = gcn_operator(given) if given is not None and settings.learner == "gnn" else None
        if self.kept is not None:
            self._given_sample = Pattern.from_pairs(*sample_edges(self.kept, Draws(0, "scale")), self.kept.shape)[0]
        width = settings.candidates if settings.neighbors == "candidates" else 0
        self.register_buffer(
            "candidates", new_array(len(features), width, dtype=torch.int32, device=features.device).zero_()
        )
        self.register_buffer("searched_at", torch.tensor(-settings.refresh_steps))

    def vectors(self) -> Matrix:
        """The learner's unit vectors for all nodes."""
        x = self.features if self._context is None else self._context
        if self._hops is None and isinstance(x, LazyRows):
            return self.runtime.stored(x.then(lambda rows: unit_rows(self.learner(rows, []))))
        return self._vectors(None, self.features, 0)

    def _vectors(self, nodes: Tensor | None, x: Matrix, seed: int) -> Matrix:
        """A GNN learner samples its own two hops."""
        if self._hops is None:
            x = x if self._context is None else take_rows(self._context, nodes)
            return unit_rows(self.learner(self.runtime.stored(x), []))
        around = self.sampler.sample(self._hops, nodes, self.settings.fanouts[-1:] * 2, seed)
        blocks = around.blocks_of(self._hops)
        return unit_rows(self.learner(self.runtime.stored(take_rows(self.features, around.nodes)), blocks))

    def weights(self, pairs: Neighborhood, x: Matrix, draws: Draws) -> Tensor:
        cosines = sddmm(pairs.pattern, self._vectors(pairs.nodes, x, draws.seed()))
        return self._weighed(cosines, lambda name: pairs.of_entries(self.table.tensors[name]))

    def _weighed(self, cosines: Tensor, part: Callable[[str], Tensor]) -> Tensor:
        weights = torch.addcmul(part("base").float(), part("slope").float(), cosines.relu_())
        return weights if self.relation_weights is None else weights * self.relation_weights(part("relations"))

    def all_weights(self, draws: Draws) -> Tensor:
        weights = sddmm(self.table.pattern, self.vectors())
        for start in range(0, len(weights), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            weights[some] = self._weighed(weights[some], lambda name: self.table.tensors[name][some])  # noqa: B023
        return weights

    def choose_pairs(self, step: int, order: Tensor, draws: Draws) -> None:
        self.table.set(SparseMatrix.identity(1, order.device))  # The old table must not stand beside the new.
        pairs, parts = self._pairs(
            *self._chosen(lambda vectors: self.top_k(vectors, step, order, draws)), 0, len(order)
        )
        release_pages()
        if pairs.is_huge and max(parts["base"].max(), parts["slope"].max()) < torch.finfo(torch.float16).max:
            # Steps read them at random.
            parts |= {name: copied(parts[name], torch.float16) for name in ("base", "slope")}
        self.table.set(SparseMatrix(pairs, parts["base"]), **parts)

    def top_k(self, vectors: Matrix, step: int, order: Tensor, draws: Draws) -> Tensor:
        """The (n, k) neighbours for an epoch, by the rule that `neighbors` names."""
        s, seed = self.settings, draws.seed()
        if s.neighbors == "exact":
            return self._nearest(vectors, s.k, seed)
        if s.neighbors == "batch":
            best = TopK.empty(len(order), s.k, order.device)
        else:
            best = self._rescored_candidates(vectors, step, seed)
        shares = order.tensor_split(min(self.runtime.ranks.count, count_blocks(len(order), s.search_batch_size)))

        def search(rows: Tensor) -> Tensor:
            best.search_blocks(vectors, rows, count_blocks(len(rows), s.search_batch_size), seed)
            return gather(best.ids, rows)

        for rows, ids in zip(shares, self.runtime.map(search, shares, "Batch-local neighbours"), strict=True):
            best.ids.index_copy_(0, rows, ids)
        if best.ids.min() < 0:
            raise InputError("the learner's vectors are no longer finite; lower learner_lr")
        if s.neighbors == "candidates":
            self.candidates = best.ids  # What a batch turns up stays a candidate.
        return best.ids[:, : s.k]

    def _rescored_candidates(self, vectors: Matrix, step: int, seed: int) -> TopK:
        if step >= self.searched_at + self.settings.refresh_steps:
            self.candidates = self._nearest(vectors, self.settings.candidates, seed)
            self.searched_at.fill_(step)
        scores = sddmm(Pattern.from_table(self.candidates, len(vectors)), vectors).view(self.candidates.shape)

        def ranked(rows: slice) -> list[Tensor]:
            ordered, ranking = scores[rows].sort(dim=1, descending=True, stable=True)
            return [ordered, self.candidates[rows].gather(1, ranking)]

        return TopK(*by_blocks(len(scores), ranked))

    def _nearest(self, vectors: Matrix, k: int, seed: int) -> Tensor:
        exact, hints = self.settings.neighbors == "exact" or None, self.candidates if self.searched_at >= 0 else None
        return nearest_neighbors(vectors, k, exact=exact, seed=seed, hints=hints, runtime=self.runtime).ids

    def _with_gains(self, search: Callable[[Matrix], Tensor]) -> tuple[Tensor, float, float]:
        """The neighbours that `search` finds, and the factors for the scores of chosen pairs and of given edges."""
        s, vectors = self.settings, self.vectors()
        ids = search(vectors)
        if self.kept is None:
            return ids, 1.0, 0.0
        # Cosines have no common scale across data sets, so each kind of pair is measured against its own mean.
        some = torch.arange(0, len(ids), 1 + len(ids) // 2048, device=ids.device)
        chosen = Pattern.from_pairs(some.repeat_interleave(s.k), ids[some].reshape(-1), self.kept.shape)[0]
        chosen_score, given_score = _mean_score(chosen, vectors), _mean_score(self._given_sample, vectors)
        return ids, s.feature_weight / chosen_score, s.reweighting / given_score

    def _chosen(self, search: Callable[[Matrix], Tensor]) -> tuple[SparseMatrix, float]:
        """The slopes of the pairs that `search` finds, and the factor for the scores of given edges."""
        ids, chosen_gain, given_gain = self._with_gains(search)
        release_pages()
        (chosen := symmetric_shares(ids)).values.mul_(chosen_gain)
        release_pages()
        return chosen, given_gain

    def _pairs(self, chosen: SparseMatrix, gain: float, start: int, stop: int) -> tuple[Pattern, dict[str, Tensor]]:
        """These rows of the table, and each pair's base, slope and relations. `gain` is for the given edges."""
        s, device, chosen = self.settings, chosen.device, chosen.row_range(start, stop)
        loops = Pattern.from_table(torch.arange(start, start + len(chosen), device=device)[:, None], chosen.shape[1])
        pattern, loops_at, chosen_at = loops.union(chosen.pattern)
        kept = self.kept if len(chosen) == chosen.shape[1] else self.kept and self.kept.row_range(start, stop)
        if kept is not None:
            pattern, moved, kept_at = pattern.union(kept.pattern)
            loops_at, chosen_at = gather(moved, loops_at), gather(moved, chosen_at)
        bases, slopes = (new_floats(pattern.num_entries, device=device).zero_() for _ in range(2))
        parts = {"base": bases, "slope": slopes}
        if self.kept is not None and kept is not None:
            bases.index_add_(0, kept_at, kept.values, alpha=1 - s.reweighting)
            slopes.index_add_(0, kept_at, kept.values, alpha=gain)
            if self._relations is not None:
                codes = self._relations[int(self.kept.pattern.indptr[start]) :][: kept.num_entries]
                parts["relations"] = codes.new_zeros(pattern.num_entries).index_add_(0, kept_at, codes)
        bases.index_add_(0, loops_at, bases.new_ones(len(loops_at)))
        slopes.index_add_(0, chosen_at, chosen.values)
        return pattern, parts

    @torch.no_grad()
    def final_graph(self) -> SparseMatrix:
        """A huge table is made, scored and dropped a block of rows at a time."""
        s, size = self.settings, len(self.features)
        chosen, gain = self._chosen(lambda vectors: self._nearest(vectors, s.k, s.seed))
        vectors, most = self.vectors(), size + chosen.num_entries + (self.kept.num_entries if self.kept else 0)
        is_huge = isinstance(vectors, Tensor) and (chosen.pattern.is_huge or isinstance(self.kept, Rescaled))
        height = max(1, size * _PAIRS_AT_ONCE // most) if is_huge else size

        def block(start: int) -> SparseMatrix:
            pairs, parts = self._pairs(chosen, gain, start, start + height)
            if height < size and isinstance(vectors, Tensor):
                cosines = pair_scores(pairs, vectors[start : start + height], vectors)
            else:
                cosines = sddmm(pairs := pairs.as_symmetric(), vectors)
            rows = SparseMatrix(pairs, self._weighed(cosines, parts.__getitem__))
            return rows if rows.values.min() > 0 else rows.select(rows.values > 0)

        return normalized(stacked_rows(map(block, range(0, size, height)), most, True) if height < size else block(0))


def _mean_score(pairs: Pattern, vectors: Matrix) -> float:
    return max(_SMALLEST_MEAN_SCORE, float(sddmm(pairs, vectors).relu_().mean()))
