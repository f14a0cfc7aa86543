"""Structural pre-training on the pieces of one graph, with its three heads in torch.

The pieces and their targets are ours. So are the four statistics of a node, which NetworKit computes.
As in ours, pairs are drawn on the host.
"""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl.methods.pretraining.corpus import MAX_CLUSTERS
from dglgcl.objective import Batch, Schedule
from dglgcl_kernels import Pattern, SparseMatrix

from .backends import Backend
from .csr import Csr, Layout
from .peer import Peer, batch_norm, dense

_POSITIVES, _NEGATIVES, _RANKED_PAIRS, _ASKING = 128, 256, 256, 128
_TIE = 1e-5


def _pairs(size: int, count: int, draws: Draws) -> Tensor:
    return draws.integers(2**62, 2, size if size < 32 else count) % size


class _Piece:
    def __init__(self, part: Any) -> None:
        self.centralities, self.clusters, self.graph = part.features, part.clusters, Csr.of(part.graph)
        self.size, layout = len(self.clusters), self.graph.layout
        self.ends, self.is_upper = torch.stack([layout.rows, layout.columns]).long(), layout.rows < layout.columns
        self.keys = self.ends[0] * self.size + self.ends[1]
        # With a loop at the end of each row, one selection gives the layout of the operator.
        order = torch.cat([layout.rows, torch.arange(self.size)]).argsort(stable=True)
        columns = torch.cat([layout.columns, torch.arange(self.size)])[order]
        looped = Layout(layout.starts + torch.arange(self.size + 1), columns, self.size)
        self.looped, self.order = Csr(looped, torch.ones(len(order))), order


class Structural(Peer):
    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        self.network, self.statistics = copy.deepcopy(ours.network).train(), ours.features_of
        self.pieces = [_Piece(ours.corpus.take_graphs(one)) for one in torch.arange(len(ours.corpus)).split(1)]

    def keep(self, count: int, rate: float, seed: int) -> Tensor:
        return torch.rand(count) >= rate

    def _states(self, graph: Csr, x: Any) -> Tensor:
        encoder = self.network.encoder
        states = [dense(encoder.input, x).tanh()]
        for block in encoder.blocks:
            messages = batch_norm(block.norm, dense(block.second, dense(block.first, states[-1]).relu_()))
            states.append(self.backend.aggregate(graph, messages).relu_())
        return torch.stack(states[1:])

    def embed(self, graph: Csr, x: Any) -> Tensor:
        return self._states(graph, x).mean(0)

    def _link_loss(self, f: Tensor, piece: _Piece, deleted: Tensor, draws: Draws) -> Tensor:
        gone, head = deleted.nonzero()[:, 0], self.network.link
        gone, others = gone[draws.subset(len(gone), _POSITIVES)], _pairs(piece.size, _NEGATIVES, draws)
        asked = others[0] * piece.size + others[1]
        apart = torch.searchsorted(piece.keys, asked) == torch.searchsorted(piece.keys, asked, right=True)
        pairs = torch.cat([piece.ends[:, gone], others[:, apart & (others[0] != others[1])]], 1)
        pairs = pairs.to(f.device)
        a, b = f.index_select(0, pairs.flatten()), f.index_select(0, pairs.flip(0).flatten())
        products = ((b @ head.bilinear).view(len(a), -1, a.shape[1]) * a[:, None]).sum(2)
        logits = ((products + dense(head.of_a, a) + b @ head.of_b).tanh() @ head.out).view(2, -1).mean(0)
        return F.binary_cross_entropy_with_logits(
            logits, (torch.arange(len(logits), device=f.device) < len(gone)).float()
        )

    def _rank_loss(self, f: Tensor, piece: _Piece, draws: Draws) -> Tensor:
        pairs, head = _pairs(piece.size, _RANKED_PAIRS, draws), self.network.rank
        (first, second), pairs = piece.centralities[pairs].to(f.device), pairs.to(f.device)
        scores = dense(head.first, f).relu_() @ torch.block_diag(*head.second).T
        a, b = scores.index_select(0, pairs.flatten()).chunk(2)
        counts = ((first - second).abs() > _TIE * torch.maximum(first, second)).float()
        total = F.binary_cross_entropy_with_logits(a - b, (first > second).float(), counts, reduction="sum")
        return total / counts.sum().clamp(min=1)

    def _cluster_loss(self, f: Tensor, piece: _Piece, draws: Draws) -> Tensor:
        half, clusters, head = self.keep(piece.size, 0.5, draws.seed()), piece.clusters, self.network.cluster
        support = (half & (clusters >= 0)).nonzero()[:, 0]
        members = clusters[support] == torch.arange(MAX_CLUSTERS)[:, None]
        is_filled = members.any(1)
        asking = (~half & (clusters >= 0) & is_filled[clusters]).nonzero()[:, 0]
        asking = asking[draws.subset(len(asking), _ASKING)]
        parts = support, members, is_filled, asking, clusters[asking]
        support, members, is_filled, asking, answers = (part.to(f.device) for part in parts)
        rows = f.index_select(0, support)
        weights = members * (dense(head.keys, rows).tanh() @ head.query).clamp(-30, 30).exp()
        a, b = f.index_select(0, asking), weights @ rows / weights.sum(1, keepdim=True).clamp(min=1e-30)
        products = (a @ (b @ head.bilinear).view(-1, f.shape[1]).T).view(len(a), len(b), len(head.out))
        logits = (products + dense(head.of_a, a)[:, None] + b @ head.of_b).tanh() @ head.out
        total = F.cross_entropy(logits.masked_fill(~is_filled, -torch.inf), answers, reduction="sum")
        return total / max(1, len(asking))

    def loss(self, batch: Batch) -> Tensor:
        s, piece, draws = self.s, self.pieces[batch.number % len(self.pieces)], Draws(0, "step", batch.number)
        kept = self.keep(len(piece.keys), s.edge_drop, draws.seed())
        kept = torch.where(piece.is_upper, kept, kept.index_select(0, piece.graph.layout.transposed[1]))
        left = piece.graph.select(kept)
        pattern = Pattern(left.layout.starts, left.layout.columns, piece.size).as_symmetric()
        x = self.statistics(SparseMatrix(pattern, left.values), None)
        looped = piece.looped.select(F.pad(kept, (0, piece.size), value=True)[piece.order]).normalized()
        is_loop, encoder = looped.layout.rows == looped.layout.columns, self.network.encoder
        operator = Csr(looped.layout, looped.values.lerp(is_loop.float(), s.self_weight))
        states = self._states(operator.to(self.device), x.to(self.device))
        mixed = (encoder.mixtures.softmax(1) @ states.flatten(1)).view(-1, *states.shape[1:])
        for_link, for_rank, for_cluster = mixed * encoder.scales[:, None]
        return (
            s.link_weight * self._link_loss(for_link, piece, ~kept, draws)
            + s.rank_weight * self._rank_loss(for_rank, piece, draws)
            + s.cluster_weight * self._cluster_loss(for_cluster, piece, draws)
        )
