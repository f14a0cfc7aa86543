"""FT-GCL with GCN layers. The views' graphs are ours, and they are all built before the first step."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl.objective import Batch, Schedule

from .backends import Backend, times
from .csr import Csr, Features, features_of
from .peer import Peer, dense
from .sampling import sample


class Ftgcl(Peer):
    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__(ours, schedule, backend)
        network = ours.network
        self.encoder, self.head_in, self.head_out = copy.deepcopy((network.encoder, network.head_in, network.head_out))
        self.graph, self.features = Csr.of(ours.operator), features_of(ours.features)
        limits = {view: self.s.k_range(view) for view in self.s.views}
        self.views = {
            (v, k): Csr.of(ours.view(v, k)) for v, (low, high) in limits.items() for k in range(low, high + 1)
        }
        self._propagated: dict[int, Tensor] = {}

    def _layer(self, layer: Any, block: Csr, h: Features) -> Tensor:
        if isinstance(h, Csr) or len(layer.bias) < h.shape[1]:
            return F.elu_(self.backend.aggregate(block, times(h, layer.weight)).add_(layer.bias))
        return F.elu_(dense(layer, self.backend.aggregate(block, h)))

    def _later_layers(self, blocks: list[Csr], h: Tensor) -> Tensor:
        for layer, block in zip(self.encoder.layers[1:], blocks, strict=True):
            h = self._layer(layer, block, h)
        return h

    def _encode(self, blocks: list[Csr], x: Features) -> Tensor:
        return self._later_layers(blocks[1:], self._layer(self.encoder.layers[0], blocks[0], x))

    def embed(self, graph: Csr, x: Features) -> Tensor:
        return self._encode([graph] * self.s.num_layers, x)

    def _on_whole(self, graphs: list[Csr]) -> list[Tensor]:
        """Dense features are propagated once for each graph. Sparse ones share their product with the weights."""
        x, first = self.features, self.encoder.layers[0]
        if isinstance(x, Csr):
            messages = times(x, first.weight)
            sums = [self.backend.aggregate(graph, messages).add_(first.bias) for graph in graphs]
        else:
            self._propagated |= {id(g): self.backend.aggregate(g, x) for g in graphs if id(g) not in self._propagated}
            sums = [dense(first, self._propagated[id(graph)]) for graph in graphs]
        later = self.s.num_layers - 1
        return [self._later_layers([graph] * later, F.elu_(h)) for graph, h in zip(graphs, sums, strict=True)]

    def loss(self, batch: Batch) -> Tensor:
        s = self.s
        view = s.views[batch.number % len(s.views)]
        graphs = [self.graph, self.views[view, Draws(0, "step", batch.number).between(*s.k_range(view))]]
        if batch.full_graph:
            outputs = self._on_whole(graphs)
        else:
            samples = (sample(graph, batch.nodes, s.fanouts) for graph in graphs)
            outputs = [self._encode(*one.with_features(one.graph, self.features, s.hidden_dim)) for one in samples]
        a, b = (dense(self.head_out, F.elu_(dense(self.head_in, z))) for z in outputs)
        logits = a.T @ b * torch.outer(*(z.square().sum(0).rsqrt() for z in (a, b))) / s.temperature
        others = logits.diagonal_scatter(logits.new_full((len(logits),), -torch.inf))
        return (others.logsumexp(0) + others.logsumexp(1) - 2 * logits.diagonal()).mean()
