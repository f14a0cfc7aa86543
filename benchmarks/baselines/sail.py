"""SAIL with its three terms. It does not check that a negative is no neighbour, which is less work than ours."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl.objective import Batch, Schedule

from .backends import Backend, times
from .csr import Csr, Features, Layout, features_of, take_rows
from .peer import Peer, inverse_norms
from .sampling import sample

_CACHED_BATCHES = 16  # As in ours, the teacher's output is kept for a graph of up to so many batches.


def _first(rows: Tensor, count: int) -> Tensor:
    """The gradient of a slice is a copy, even if the slice is whole."""
    return rows if len(rows) == count else rows[:count]


class Sail(Peer):
    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        self.student, self.teacher = copy.deepcopy((ours.student, ours.teacher))
        self.edges, self.graph, self.features = Csr.of(ours.graph), Csr.of(ours.operator), features_of(ours.features)
        self.first_refresh, self.refresh_steps = ours.first_refresh, ours.refresh_steps
        self.teacher_rows: Tensor | None = None
        self.smoothed: Tensor | None = None
        x, s = self.features, self.s
        if isinstance(x, Tensor) and not s.dropout and (s.batch_size or x.shape[1] <= s.encoder_dim):
            self.smoothed = self._propagate([self.graph] * s.hops, x)

    def _propagate(self, blocks: list[Csr], x: Tensor) -> Tensor:
        for block in blocks:
            x = self.backend.aggregate(block, x)
        return x

    def embed(self, graph: Csr, x: Features) -> Tensor:
        blocks, weight = [graph] * self.s.hops, self.student.weight
        if isinstance(x, Tensor) and x.shape[1] < weight.shape[1]:
            return F.prelu(self._propagate(blocks, x) @ weight, self.student.slopes)
        return F.prelu(self._propagate(blocks, times(x, weight)), self.student.slopes)

    def _encode(self, encoder: Any, nodes: Tensor | None, dropout: float) -> tuple[Tensor, Tensor]:
        around = sample(self.graph, nodes, self.s.fanouts[1:])
        x = take_rows(self.features, around.nodes)
        f = times(x.dropout(dropout) if isinstance(x, Csr) else F.dropout(x, dropout), encoder.weight)
        return F.prelu(self._propagate(around.blocks(), f), encoder.slopes), _first(f, around.reached[0])

    def _represent(self, encoder: Any, nodes: Tensor | None) -> Tensor:
        if self.smoothed is None:
            return self._encode(encoder, nodes, 0)[0]
        return F.prelu(take_rows(self.smoothed, nodes) @ encoder.weight, encoder.slopes)

    def _teach(self, batch: Batch) -> Tensor:
        if self.graph.shape[0] > _CACHED_BATCHES * len(batch.nodes):
            return self._represent(self.teacher, batch.seeds)
        if self.teacher_rows is None:
            self.teacher_rows = self._represent(self.teacher, None)
        return take_rows(self.teacher_rows, batch.seeds)

    @torch.no_grad()
    def _refresh(self) -> None:
        self.teacher.load_state_dict(self.student.state_dict())
        self.teacher_rows, weight = None, self.student.weight
        weight.lerp_(nn.init.xavier_uniform_(torch.empty_like(weight)), 1 - self.s.fading)
        self.optimizer.state.clear()

    def take_step(self, batch: Batch) -> None:
        if batch.step in self.refresh_steps:
            self._refresh()
        super().take_step(batch)

    def draw(self, size: int, *shape: int) -> Tensor:
        return torch.randint(size, shape, dtype=torch.int32, device=self.device)

    def loss(self, batch: Batch) -> Tensor:
        s, size, around = self.s, len(batch.nodes), sample(self.edges, batch.seeds, self.s.fanouts[:1])
        edges, layout = around.graph, around.graph.layout
        if self.smoothed is None:
            h_around, f = self._encode(self.student, around.nodes, s.dropout)
            h = _first(h_around, size)
        else:
            h = h_around = self._represent(self.student, batch.seeds)
            f = times(take_rows(self.features, around.nodes), self.student.weight)
        own, of_h, of_f = _first(f, size), inverse_norms(h) / s.temperature, inverse_norms(f)

        def psi(pairs: Layout, rows: Tensor, scales: Tensor, keys: Tensor) -> Tensor:
            return self.backend.scores(pairs, rows, keys) * pairs.at_rows(scales) * pairs.at_columns(of_f)

        both = torch.stack([layout.columns, self.draw(size, len(layout.columns))], 1).flatten()
        positive, negative = psi(Layout(2 * layout.starts, both, len(f)), h, of_h, f).view(-1, 2).unbind(1)
        loss = s.edge_weight * (edges.values @ F.softplus(negative - positive)) / edges.values.sum()
        sets = Layout.of_table(self.draw(size, size, s.set_size), size)
        with torch.no_grad():
            wanted = psi(sets, h, of_h, own).view(size, -1).softmax(1)
        within = psi(sets, own, of_f / s.temperature, own).view(size, -1)
        loss = loss + s.intra_weight * F.cross_entropy(within, wanted)
        if batch.step < self.first_refresh:
            return loss
        with torch.no_grad():
            if len(h_around) < len(f):
                h_around = self._represent(self.student, around.nodes)
            degrees, teacher = edges.row_sums(), self._teach(batch)
            means, share = edges * layout.at_rows(s.alpha / degrees), 1 - s.alpha * (degrees > 0)[:, None]
            goals = [self.backend.aggregate(means, z).addcmul_(teacher, share) for z in (f, h_around)]
        return loss + s.inter_weight * (F.mse_loss(own, goals[0]) + F.mse_loss(h, goals[1]))
