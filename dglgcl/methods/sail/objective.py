"""SAIL's training step, with the teacher's refresh and the student's fading."""

import copy
from functools import partial

import torch
from torch import Tensor

from dglgcl._graph import mean_operator
from dglgcl._inputs import Inputs
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl.augment import drop_features
from dglgcl.encoders import new_weight
from dglgcl.objective import Batch, Objective, Schedule
from dglgcl_kernels import (
    LazyRows,
    Matrix,
    Pattern,
    Sampler,
    SparseMatrix,
    gather,
    sample_non_neighbors,
    sent,
    spmm,
    take_rows,
)

from .encoder import SailEncoder, propagate
from .losses import distillation, edge_loss, intra_loss
from .projected import NarrowProjected, Projected, first_rows
from .settings import Resolved

_CACHED_BATCHES = 16  # The teacher's output is kept for a graph of up to so many batches.


def _smoothed(prepared: Inputs, hops: int) -> Matrix:
    """Steps read it at random, so for huge features it is kept in half precision."""
    runtime, is_huge = prepared.runtime, isinstance(prepared.features, LazyRows)
    h = runtime.stored(prepared.features).to_dense()
    for left in reversed(range(hops)):
        hop = partial(lambda h, *rows: spmm(prepared.graph.row_range(*rows), h), h)
        h = runtime.by_rows(h.device, len(h), h.shape[1], hop, torch.float16 if is_huge and not left else torch.float32)
    return LazyRows(h, Tensor.float) if is_huge else h


class SailObjective(Objective):
    settings: Resolved

    def __init__(
        self,
        student: SailEncoder,
        graph: SparseMatrix,
        prepared: Inputs,
        s: Resolved,
        schedule: Schedule,
        sampler: Sampler,
    ) -> None:
        super().__init__()
        self.student, self.teacher = student, copy.deepcopy(student).requires_grad_(False)
        features, steps = prepared.features, schedule.steps
        self.graph, self.operator, self.features = graph, prepared.graph, features
        self.settings, self.sampler = s, sampler
        self.first_refresh = int(s.warmup * steps)
        period = max(1, (steps - self.first_refresh) // s.refreshes)
        self.refresh_steps = range(self.first_refresh, steps, period)[: s.refreshes if s.inter_weight else 0]
        self.smoothed: Matrix | None = None
        self._teacher_rows: Tensor | None = None
        if (
            not isinstance(features, SparseMatrix)
            and not s.dropout
            and (features.shape[1] <= s.encoder_dim or schedule.batch_size)
        ):
            self.smoothed = _smoothed(prepared, s.hops)  # P (X W) = (P X) W

    def before_step(self, step: int, optimizers: list[torch.optim.Optimizer]) -> None:
        if step not in self.refresh_steps:
            return
        self.teacher.load_state_dict(self.student.state_dict())
        self._teacher_rows, s, weight = None, self.settings, self.student.weight
        if s.fading < 1:
            with seeded_torch(Draws(s.seed, "fading", step).seed()):
                noise = new_weight(len(weight), s.encoder_dim, s.init)
            weight.lerp_(sent(noise, weight.device), 1 - s.fading)
            optimizers[0].state.clear()

    def _encode(
        self, encoder: SailEncoder, nodes: Tensor | None, dropout: float, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        """H and F of these nodes, by propagating F."""
        around = self.sampler.sample(self.operator, nodes, self.settings.fanouts[1:], draws.seed())
        f = encoder.project(drop_features(take_rows(self.features, around.nodes), dropout, draws))
        return encoder.activate(propagate(around.blocks_of(self.operator), f)), first_rows(f, around.reached[0])

    def _represent(self, encoder: SailEncoder, nodes: Tensor | None, draws: Draws) -> Tensor:
        """H alone, without dropout."""
        if self.smoothed is None:
            return self._encode(encoder, nodes, 0, draws)[0]
        return encoder.activate(encoder.project(take_rows(self.smoothed, nodes)))

    def _non_neighbors(self, batch: Batch, starts: Tensor, count: int, draws: Draws) -> tuple[Tensor, Tensor]:
        """Local ids. The seeds are a uniform sample of the graph, so they serve as the pool."""
        nodes = torch.arange(len(self.graph), device=starts.device) if batch.full_graph else batch.nodes
        positions, found = sample_non_neighbors(self.graph.pattern, nodes, starts, count, batch.nodes, draws.seed())
        return (gather(batch.nodes.int(), positions) if batch.full_graph else positions), found

    def _project(self, nodes: Tensor | None) -> Projected | NarrowProjected:
        x, cosine = take_rows(self.features, nodes).to_dense(), self.settings.score == "cosine"
        if 2 * x.shape[1] <= self.settings.encoder_dim:
            return NarrowProjected(x, self.student.weight, cosine)
        return Projected(self.student.project(x), cosine)

    @torch.no_grad()
    def _teach(self, batch: Batch, draws: Draws) -> Tensor:
        if len(self.graph) > _CACHED_BATCHES * len(batch.nodes):
            return self._represent(self.teacher, batch.seeds, draws)
        if self._teacher_rows is None:
            self._teacher_rows = self._represent(self.teacher, None, draws)
        return take_rows(self._teacher_rows, batch.seeds).to_dense()

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s, size, student, sampling = self.settings, len(batch.nodes), self.student, Draws(draws.seed(), "sampling")
        around = self.sampler.sample(self.graph, batch.seeds, s.fanouts[:1], sampling.seed())
        (edges,) = around.blocks_of(self.graph)
        f: Projected | NarrowProjected
        if self.smoothed is None:
            h_around, formed = self._encode(student, around.nodes, s.dropout, sampling)
            h, f = first_rows(h_around, size), Projected(formed, s.score == "cosine")
        else:
            h = h_around = self._represent(student, batch.seeds, sampling)
            f = self._project(around.nodes)
        across, terms = f.against(h), dict[str, Tensor]()
        if s.edge_weight:
            drawn = self._non_neighbors(
                batch, edges.pattern.indptr * s.negatives, len(edges.values) * s.negatives, draws
            )
            negatives, found = (part.view(-1, s.negatives) for part in drawn)
            terms["edge"] = s.edge_weight * edge_loss(across, edges, negatives, found, s.temperature)
        if s.intra_weight:
            starts = torch.arange(size + 1, dtype=torch.int32, device=h.device) * s.set_size
            sets = Pattern(starts, self._non_neighbors(batch, starts, size * s.set_size, draws)[0], edges.shape[1])
            terms["intra"] = s.intra_weight * intra_loss(across, f.among_themselves, sets, s.temperature)
        if s.inter_weight and batch.step >= self.first_refresh:
            teacher, means = self._teach(batch, sampling), mean_operator(edges)
            if len(h_around) < edges.shape[1]:
                with torch.no_grad():
                    h_around = self._represent(student, around.nodes, sampling)
            of_f = distillation(teacher, f.of_seeds(size), f.aggregated, means, s.alpha)
            of_h = distillation(teacher, h, lambda block: spmm(block, h_around), means, s.alpha)
            terms["inter"] = s.inter_weight * (of_f + of_h)
        # Before the first teacher there may be no other term, and the slopes need a gradient on every rank.
        idle = 0 * student.slopes.sum()
        return self.total(**terms | {"inter": terms.get("inter", 0) + idle})
