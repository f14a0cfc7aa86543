"""SUBLIME's refinement, with the attentive learner on the context, candidate neighbours and the moving anchor.

The context and the one global search for candidates are ours.
"""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from dglgcl.knn import nearest_neighbors
from dglgcl.objective import Batch, Schedule

from .backends import Backend, times
from .csr import Csr, Features, Layout, features_of, take_rows
from .peer import Peer, contrast, inverse_norms, project
from .sampling import Sample, sample

_MEAN_OF = 16_384  # Pairs.
_BLOCKS_AT_ONCE = 8


class Sublime(Peer):
    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        structure = ours.structure
        self.encoder, self.head, self.learner = copy.deepcopy((ours.encoder, ours.head, structure.learner))
        self.features, self.given = features_of(ours.features), Csr.of(structure.kept)
        self.context = structure._context.to_dense()
        self.anchor = Csr.of(ours.anchor.graph)
        self.start, self.capacity = self.anchor.scipy(), ours.anchor.capacity
        self.memory = sp.csr_array(self.start.shape, dtype=np.float32)
        self.bases = self.given.scipy() * (1 - self.s.reweighting) + sp.eye_array(len(self.context), dtype=np.float32)
        if structure.searched_at < 0:
            with torch.no_grad():
                structure.candidates = nearest_neighbors(structure.vectors(), self.s.candidates).ids
            structure.searched_at.fill_(0)
        self.candidates = structure.candidates.clone()

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        shared = {"params": [*self.encoder.parameters(), *self.head.parameters()]}
        own = {"params": list(self.learner.parameters()), "lr": self.s.learner_lr}
        return torch.optim.Adam([shared, own], self.s.lr, fused=True)

    def vectors(self, nodes: Tensor | None) -> Tensor:
        return (take_rows(self.context, nodes) * (self.s.tanh_scale * self.learner.first)).tanh_() * self.learner.second

    def weights(self, layout: Layout, vectors: Tensor, entries: Tensor | None = None) -> Tensor:
        rows, scales = (
            vectors if layout.shape[0] == len(vectors) else vectors[: layout.shape[0]],
            inverse_norms(vectors),
        )
        cosines = self.backend.scores(layout, rows, vectors) * layout.at_rows(scales) * layout.at_columns(scales)
        return torch.addcmul(take_rows(self.base, entries), take_rows(self.slope, entries), cosines.relu())

    def _improve_candidates(self, units: Tensor, order: Tensor) -> Tensor:
        """Each node's candidates compete with its block of `order`. Returns their scores, in descending order."""
        ids, size = self.candidates, len(order)
        scores = self.backend.scores(Layout.of_table(ids, size), units, units).view(ids.shape)
        blocks = -(-size // self.s.search_batch_size)
        length, longer = divmod(size, blocks)
        parts = order[: longer * (length + 1)].view(longer, length + 1), order[longer * (length + 1) :].view(-1, length)
        worst, found = scores.amin(1), []
        for nodes in (some for part in parts if len(part) for some in part.split(_BLOCKS_AT_ONCE)):
            rows = units.index_select(0, nodes.flatten()).view(*nodes.shape, -1)
            tiles = rows @ rows.mT
            tiles.diagonal(0, 1, 2).fill_(-torch.inf)
            # Few rows have a mate that beats their worst candidate, so only those are ranked.
            block, row = (tiles.amax(2) > worst[nodes]).nonzero().T
            best = tiles[block, row].topk(min(ids.shape[1], length), sorted=False)
            found.append((nodes[block, row], nodes[block[:, None], best.indices].int(), best.values))
        asking, offered, values = map(torch.cat, zip(*found, strict=True))
        values.masked_fill_((offered[:, :, None] == ids[asking, None]).any(2), -torch.inf)
        best = torch.cat([scores[asking], values], 1).topk(ids.shape[1])
        scores[asking], ids[asking] = best.values, torch.cat([ids[asking], offered], 1).gather(1, best.indices)
        scores, ranking = scores.sort(descending=True)
        self.candidates = ids.gather(1, ranking)
        return scores

    def before_epoch(self, order: Tensor) -> None:
        s, vectors, given = self.s, self.vectors(None), self.given.layout
        units = vectors.mul_(inverse_norms(vectors)[:, None])
        chosen_mean = float(self._improve_candidates(units, order)[:, : s.k].relu().mean())
        step = 1 + len(given.columns) // _MEAN_OF
        given_mean = float(torch.linalg.vecdot(units[given.rows[::step]], units[given.columns[::step]]).relu().mean())
        layout = Layout.of_table(self.candidates[:, : s.k], len(units))
        chosen = Csr(layout, torch.full((len(layout.columns),), s.feature_weight / chosen_mean / 2)).scipy()
        chosen_by = chosen.T.tocsr()  # Transposing sorts the rows, and sorted rows are added by merging.
        slopes = chosen_by + chosen_by.T.tocsr() + self.given.scipy() * np.float32(s.reweighting / given_mean)
        table = self.bases + slopes * np.complex64(1j)  # One complex sum merges both in one layout.
        self.base, self.slope = torch.view_as_real(torch.from_numpy(table.data)).T.float().contiguous()
        layout = Layout(torch.from_numpy(table.indptr), torch.from_numpy(table.indices), len(units))
        self.table = Csr(layout, self.weights(layout, units) if s.batch_size else self.base)
        if s.batch_size:
            self.degrees = self.table.row_sums()

    def _learned(self, around: Sample) -> Csr:
        layout, nodes, entries = around.graph.layout, around.nodes, around.entries
        fresh = Csr(layout, self.weights(layout, self.vectors(nodes), entries))
        if nodes is None or entries is None or around.scales is None:
            self.table = Csr(layout, fresh.values.detach())
            return fresh.normalized()
        changes = Csr(layout, fresh.values - take_rows(self.table.values, entries))
        change = changes.row_sums()
        degrees = take_rows(self.degrees, nodes) + F.pad(change, (0, len(nodes) - len(change)))
        self.table.values.index_add_(0, entries, changes.values.detach())
        self.degrees.index_add_(0, nodes[: len(change)], change.detach())
        return (fresh * around.scales).normalized(degrees)

    def _encode(self, blocks: list[Csr], h: Any, mask_rate: float) -> Tensor:
        for depth, (layer, block) in enumerate(zip(self.encoder.layers, blocks, strict=True)):
            weight = layer.weight
            if depth:
                h = h.relu_()
            elif mask_rate:  # Zero rows of the weights mask columns of the features, and copy nothing.
                weight = weight.index_fill(0, torch.randperm(len(weight))[: int(mask_rate * len(weight))], 0)
            if isinstance(h, Csr) or weight.shape[1] < len(weight):
                h = self.backend.aggregate(block, times(h, weight).add_(layer.bias))
            else:
                h = (block.row_sums()[:, None] @ layer.bias[None]).addmm_(self.backend.aggregate(block, h), weight)
        return h

    def _view(self, around: Sample, graph: Csr, mask_rate: float) -> Tensor:
        graph = graph.dropout(self.s.edge_drop) if around.nodes is None else graph
        inputs = around.with_features(graph, self.features, self.s.hidden_dim)
        return project(self.head, self._encode(*inputs, mask_rate))

    def loss(self, batch: Batch) -> Tensor:
        s = self.s
        near, around = (sample(graph, batch.seeds, s.fanouts, s.edge_drop) for graph in (self.anchor, self.table))
        a, b = self._view(near, near.graph, s.anchor_mask), self._view(around, self._learned(around), s.learner_mask)
        order = batch.nodes if batch.full_graph else None
        return contrast(take_rows(a, order), take_rows(b, order), s)

    def _cached_graph(self) -> Csr:
        order = self.table.layout.transposed[1]  # The layout is symmetric.
        return Csr(self.table.layout, (self.table.values + take_rows(self.table.values, order)) / 2).normalized()

    def after_step(self, steps: int) -> None:
        s = self.s
        if steps % s.anchor_every:
            return
        self.memory = memory = self.memory * s.tau + self._cached_graph().scipy() * (1 - s.tau)
        if (excess := memory.nnz - self.capacity) > 0:
            memory.data[memory.data <= np.partition(memory.data, excess - 1)[excess - 1]] = 0
            memory.eliminate_zeros()
        self.start = self.start * s.tau
        self.anchor = Csr.of_scipy(self.start + memory)

    def embed(self, graph: Csr, x: Features) -> Tensor:
        return self._encode([graph] * self.s.num_layers, x, 0)

    @torch.no_grad()
    def output(self) -> Tensor:
        return self.embed(self._cached_graph(), self.features)
