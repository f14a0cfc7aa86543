"""SAIL's training step, with the teacher's refresh and the student's fading."""

import copy

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Sampler, SparseMatrix, draw_strangers, take_rows, unit_rows

from ...augment import drop_features
from ...encoders.dense import new_weight
from ...graphs import gcn_operator, mean_operator, with_self_weight
from ...randomness import Draws, seeded_initialization
from ...training import Batch, Objective, Schedule
from .encoder import SailEncoder, propagate
from .losses import distillation, edge_loss, intra_loss
from .settings import Resolved


def _first(rows: Tensor, count: int) -> Tensor:
    """The gradient of a slice is a copy, even if the slice is whole."""
    return rows if len(rows) == count else rows[:count]


class SailObjective(Objective):
    def __init__(
        self, student: SailEncoder, graph: SparseMatrix, features: Matrix, s: Resolved, schedule: Schedule
    ) -> None:
        super().__init__()
        self.student, self.teacher = student, copy.deepcopy(student).requires_grad_(False)
        self.graph, self.features, self.settings = graph, features, s
        self.operator = with_self_weight(gcn_operator(graph), s.self_weight)
        self.sampler = Sampler(len(graph), graph.device, may_pad=True)
        self.total_steps = schedule.epochs * schedule.steps_per_epoch
        self.smoothed: Tensor | None = None
        self._teacher_rows: Tensor | None = None
        if isinstance(features, Tensor) and not s.dropout and (features.shape[1] <= s.out_dim or schedule.batch_size):
            self.smoothed = propagate([self.operator] * s.hops, features)  # P (X W) = (P X) W

    def optimizers(self) -> list[torch.optim.Optimizer]:
        s = self.settings
        return [torch.optim.Adam(self.student.parameters(), s.lr, weight_decay=s.weight_decay, fused=True)]

    def _refreshes_at(self, step: int) -> bool:
        """A student is never faded without a whole period in which to recover."""
        since, period = step - self.settings.warmup_steps, self.settings.refresh_steps
        due = since == 0 or (since > 0 and period is not None and since % period == 0)
        return due and step + (period or 1) <= self.total_steps

    def before_step(self, step: int, optimizers: list[torch.optim.Optimizer]) -> None:
        if not self._refreshes_at(step):
            return
        self.teacher.load_state_dict(self.student.state_dict())
        self._teacher_rows, s, weight = None, self.settings, self.student.weight
        if s.fading < 1:
            with seeded_initialization(Draws(s.seed, "fading", step).seed()):
                noise = new_weight(len(weight), s.out_dim, s.init)
            weight.lerp_(noise.to(weight.device, non_blocking=True), 1 - s.fading)
            optimizers[0].state.clear()

    def _encode(
        self, encoder: SailEncoder, nodes: Tensor | None, dropout: float, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        """H and F of these nodes, by propagating F."""
        around = self.sampler.sample(self.operator, nodes, self.settings.fanouts[1:], draws.seed())
        f = encoder.project(drop_features(take_rows(self.features, around.nodes), dropout, draws))
        return encoder.activate(propagate(around.blocks_of(self.operator), f)), _first(f, around.reached[0])

    def _represent(self, encoder: SailEncoder, nodes: Tensor | None, draws: Draws) -> Tensor:
        """H alone, without dropout."""
        if self.smoothed is None:
            return self._encode(encoder, nodes, 0, draws)[0]
        return encoder.activate(encoder.project(take_rows(self.smoothed, nodes)))

    def _strangers(self, batch: Batch, starts: Tensor, count: int, draws: Draws) -> tuple[Tensor, Tensor]:
        """Local ids. The seeds are a uniform sample of the graph, so they serve as the pool."""
        nodes = torch.arange(len(self.graph), device=starts.device) if batch.full_graph else batch.nodes
        positions, found = draw_strangers(self.graph.pattern, nodes, starts, count, batch.nodes, draws.seed())
        return (batch.nodes.int().index_select(0, positions) if batch.full_graph else positions), found

    def _contrast(self, batch: Batch, h: Tensor, f: Tensor, edges: SparseMatrix, draws: Draws) -> Tensor:
        s, size, loss = self.settings, len(h), h.new_zeros(())
        if s.score == "cosine":
            h, f = unit_rows(h), unit_rows(f)
        if s.edge_weight:
            drawn = self._strangers(batch, edges.pattern.indptr * s.negatives, len(edges.values) * s.negatives, draws)
            negatives, found = (part.view(-1, s.negatives) for part in drawn)
            loss = loss + s.edge_weight * edge_loss(h, f, edges, negatives, found, s.temperature)
        if s.intra_weight:
            starts = torch.arange(size + 1, dtype=torch.int32, device=h.device) * s.set_size
            sets = self._strangers(batch, starts, size * s.set_size, draws)[0].view(size, s.set_size)
            loss = loss + s.intra_weight * intra_loss(h, _first(f, size), sets, s.temperature)
        return loss

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s, size, student, sampling = self.settings, len(batch.nodes), self.student, Draws(draws.seed(), "sampling")
        around = self.sampler.sample(self.graph, batch.seeds, s.fanouts[:1], sampling.seed())
        (edges,) = around.blocks_of(self.graph)
        if self.smoothed is None:
            h, f = self._encode(student, around.nodes, s.dropout, sampling)
        else:
            h = self._represent(student, batch.seeds, sampling)
            f = student.project(take_rows(self.features, around.nodes))
        loss = self._contrast(batch, _first(h, size), f, edges, draws)
        if not (s.inter_weight and batch.step >= s.warmup_steps and self._refreshes_at(s.warmup_steps)):
            return loss if loss.requires_grad else 0 * h.sum()
        with torch.no_grad():
            if self._teacher_rows is None or not batch.full_graph:
                self._teacher_rows = self._represent(self.teacher, batch.seeds, sampling)
            h_around = h if len(h) == len(f) else self._represent(student, around.nodes, sampling)
        means = mean_operator(edges)
        for z, z_around in ((f, f), (h, h_around)):
            loss = loss + s.inter_weight * distillation(self._teacher_rows, _first(z, size), z_around, means, s.alpha)
        return loss
