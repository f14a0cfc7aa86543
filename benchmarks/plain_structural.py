"""Structural pre-training with its graph and its encoder in plain DGL: the baseline for speed.

DGL has nothing for the rest, so the pieces, their statistics, the drawn pairs and the three heads are ours.
"""

from typing import Any

import dgl
import torch
from torch import Tensor, nn

from dglgcl._utils.randomness import Draws
from dglgcl.methods.pretraining.objective import StructuralObjective
from dglgcl.objective import Batch
from dglgcl_kernels import Pattern, SparseMatrix

from .peers import Peer


class PlainStructural(Peer):
    def __init__(self, ours: StructuralObjective) -> None:
        self.s = s = ours.settings
        super().__init__(torch.empty(len(ours.corpus.graph), 0), s.batch_size)
        width, self.ours = s.out_dim, ours
        self.input = nn.Linear(4, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(True), nn.Linear(width, width), nn.BatchNorm1d(width))
            for _ in range(s.num_layers)
        )
        ours.states = self.states  # type: ignore[method-assign]
        self.optimizer = torch.optim.Adam(self.train().parameters(), s.lr, fused=True)

    def _encode(self, graph: dgl.DGLGraph, x: Tensor) -> list[Tensor]:
        states = [self.input(x).tanh()]
        for block in self.blocks:
            states.append(dgl.ops.u_mul_e_sum(graph, block(states[-1]), graph.edata["w"]).relu())
        return states[1:]

    def states(self, graph: SparseMatrix, members: Pattern | None) -> list[Tensor]:
        edges, share = (graph.pattern.indices.long(), graph.pattern.rows.long()), self.s.self_weight
        looped = dgl.add_self_loop(dgl.graph(edges, num_nodes=len(graph)))
        scales, (sources, targets) = looped.in_degrees().float().rsqrt(), looped.edges()
        looped.edata["w"] = (1 - share) * scales[sources] * scales[targets] + share * (sources == targets)
        return self._encode(looped, self.ours.features_of(graph, members))

    def embed(self, graph: Any, x: Tensor) -> Tensor:
        return torch.stack(self._encode(graph, x)).mean(0)

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        return self.ours.loss(Batch(seeds, False, self.step, self.step), Draws(0, "step", self.step))

    def full_graph_loss(self, order: Tensor) -> Tensor:
        return self.sampled_loss(order)
