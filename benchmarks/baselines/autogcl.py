"""AutoGCL without labels, on one graph or on a collection. The generators' choices act through edge weights.

It lets a graph of a collection lose every node, which is a little less work than ours.
"""

import copy
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl.objective import Batch, Schedule

from .backends import Backend, times
from .csr import Csr, Features, Layout, features_of, take_rows
from .peer import Peer, batch_norm, contrast, dense, project
from .sampling import Sample, sample

_ORIGINAL = 2


class AutoGcl(Peer):
    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        network = ours.network
        self.encoder, self.head, self.generators = copy.deepcopy(
            (network.encoder, network.head, network.registered_generators)
        )
        self.graph, self.features = Csr.of(ours.prepared.graph), features_of(ours.prepared.features)
        self.train()

    @cached_property
    def _propagated(self) -> Tensor:
        assert isinstance(self.features, Tensor)
        return self.backend.aggregate(self.graph, self.features)

    def _layer(self, layer: Any, block: Csr, h: Features, tokens: Tensor | None = None) -> Tensor:
        first = layer.first
        if block is self.graph and isinstance(h, Tensor) and h is self.features and h.shape[1] <= self.s.hidden_dim:
            summed = dense(first, self._propagated)
        elif isinstance(h, Csr) or len(first.bias) < h.shape[1]:
            summed = self.backend.aggregate(block, times(h, first.weight)).add_(first.bias)
        else:
            summed = dense(first, self.backend.aggregate(block, h))
        if tokens is not None:
            summed.addmm_(tokens[:, None], first.weight.sum(0, keepdim=True))
        return batch_norm(layer.norm, dense(layer.second, summed.relu_()).relu_())

    def states(self, gin: Any, blocks: list[Csr], x: Features, tokens: Tensor | None = None) -> list[Tensor]:
        states = [self._layer(gin.layers[0], blocks[0], x, tokens)]
        for layer, block in zip(gin.layers[1:], blocks[1:], strict=True):
            states.append(self._layer(layer, block, states[-1]))
        return states

    def embed(self, graph: Csr, x: Features) -> Tensor:
        return self.states(self.encoder, [graph] * self.s.num_layers, x)[-1]

    def views(self, batch: Batch) -> list[int]:
        """The pair that ours draws in this step, as the pairs differ in their cost."""
        draws = Draws(0, "step", batch.number)
        if self.s.level == "node":
            draws.seed()
        return draws.subset(3, 2).tolist()

    def choose(self, logits: Tensor) -> Tensor:
        return F.gumbel_softmax(logits, hard=True, dim=0)

    def choices(self, view: int, graph: Csr, x: Features) -> tuple[Tensor, ...]:
        """Keep, drop and mask, for each node. The actions come first, as torch's softmax is slow on short rows."""
        return self.choose(self.states(self.generators[view], [graph] * 2, x)[-1].T.contiguous()).unbind()

    def _encode(self, view: int, around: Sample, square: Csr, x: Features, token: Tensor) -> Tensor:
        if view == _ORIGINAL:
            return self.states(self.encoder, around.blocks(), x)[-1]
        layout = around.graph.layout
        keep, drop, mask = map(layout.at_columns, self.choices(view, square, x))
        is_loop = layout.rows == layout.columns
        weighted = around.graph * torch.where(is_loop, 1, keep + mask)
        blocks = [weighted * (keep + is_loop * drop), *around.blocks(weighted)[1:]]
        return self.states(self.encoder, blocks, x, token * (weighted * mask).row_sums())[-1]

    def loss(self, batch: Batch) -> Tensor:
        around = sample(self.graph, batch.seeds, self.s.fanouts)
        x, square = take_rows(self.features, around.nodes), _with_rim(around.graph)
        token = (x if isinstance(x, Tensor) else x.values).sum() / (x.shape[0] * x.shape[1])
        a, b = (project(self.head, self._encode(view, around, square, x, token)) for view in self.views(batch))
        order = batch.nodes if batch.full_graph else None
        return contrast(take_rows(a, order), take_rows(b, order), self.s)


def _with_rim(graph: Csr) -> Csr:
    """A node on the rim of a sample sees only itself."""
    (rows, size), layout = graph.shape, graph.layout
    if rows == size:
        return graph
    rim = torch.arange(rows, size, dtype=torch.int32, device=graph.values.device)
    starts = torch.cat([layout.starts, rim + (len(layout.columns) - rows + 1)])
    return Csr(Layout(starts, torch.cat([layout.columns, rim]), size), F.pad(graph.values, (0, len(rim)), value=1))


class AutoGclOnGraphs(AutoGcl):
    """A batch is cut from one matrix of all the graphs, which is quicker than either library's collation."""

    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        self.firsts = ours.prepared.members.indptr.long()
        self.features = ours.prepared.features.to_dense()  # A few dozen columns, where dense products are quicker.

    def _collate(self, ids: Tensor) -> tuple[Csr, Tensor, Layout]:
        sizes = self.firsts[ids + 1] - self.firsts[ids]
        starts, local = F.pad(sizes.cumsum(0), (1, 0)), torch.arange(int(sizes.sum()))
        shifts = (self.firsts[ids] - starts[:-1]).repeat_interleave(sizes)
        rows = take_rows(self.graph, local + shifts)
        layout = Layout(rows.layout.starts, rows.layout.columns - rows.layout.at_rows(shifts), len(local))
        return Csr(layout, rows.values), take_rows(self.features, local + shifts), Layout(starts, local, len(local))

    def _pooled(self, view: int, graph: Csr, x: Tensor, members: Layout) -> Tensor:
        present, layout = torch.ones(len(x)), graph.layout
        if view != _ORIGINAL:
            keep, _, mask = self.choices(view, graph, x)
            present, x = keep + mask, torch.addcmul(x.mean() * mask[:, None], x, keep[:, None])
            both = layout.at_rows(present) * layout.at_columns(present)
            graph = Csr(layout, torch.where(layout.rows == layout.columns, 1, both))
        states, pooling = self.states(self.encoder, [graph] * self.s.num_layers, x), Csr(members, present)
        return torch.cat([self.backend.aggregate(pooling, h) for h in states], 1)

    def loss(self, batch: Batch) -> Tensor:
        graphs = self._collate(batch.nodes)
        z = F.normalize(project(self.head, torch.cat([self._pooled(view, *graphs) for view in self.views(batch)])))
        logits = (z @ z.T / self.s.temperature).fill_diagonal_(-torch.inf)
        return F.cross_entropy(logits, torch.arange(len(z)).roll(len(batch.nodes)))
