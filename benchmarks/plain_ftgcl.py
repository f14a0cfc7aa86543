"""FT-GCL with GAT as one would write it in DGL and in PyTorch Geometric: the baselines for speed.

They take our scaled features and our views, and keep each view's graph once it is built, as we do.
"""

import functools
import random
from itertools import pairwise
from typing import Any

import dgl
import dgl.nn
import torch
from torch import Tensor, nn

from dglgcl.methods.ftgcl.objective import FtgclObjective
from dglgcl_kernels import SparseMatrix

from .peers import Peer


class PlainFtgcl(Peer):
    def __init__(self, ours: FtgclObjective) -> None:
        self.s = s = ours.settings
        super().__init__(ours.features.to_dense(), s.batch_size)
        widths = [self.features.shape[1], *[s.hidden_dim] * (s.num_layers - 1), s.encoder_dim]
        self.layers = nn.ModuleList(self.layer(*sizes) for sizes in pairwise(widths))
        self.activation = nn.PReLU(s.encoder_dim) if s.activation == "prelu" else nn.ELU(inplace=True)
        first, second = nn.Linear(s.encoder_dim, s.proj_dim), nn.Linear(s.proj_dim, s.encoder_dim)
        self.head = nn.Sequential(first, nn.ELU(inplace=True), second)
        self.graph, self.k_range = self.convert(ours.operator), s.k_range
        self.view = functools.cache(lambda view, k: self.convert(ours.view(view, k)))
        self.optimizer = torch.optim.Adam(self.parameters(), s.lr, fused=True)

    def layer(self, inputs: int, outputs: int) -> nn.Module:
        return dgl.nn.GATConv(inputs, outputs, num_heads=1, allow_zero_in_degree=True)

    def embed(self, graph: Any, x: Tensor) -> Tensor:
        return self.encode([graph] * len(self.layers), x)

    def encode(self, blocks: list[Any], h: Tensor) -> Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            h = self.activation(layer(block, h).flatten(1))
        return h

    def _graphs(self) -> list[Any]:
        view = self.s.views[self.step % len(self.s.views)]
        return [self.graph, self.view(view, random.randint(*self.k_range(view)))]

    def _contrast(self, outputs: list[Tensor]) -> Tensor:
        a, b = (self.head(z) for z in outputs)
        logits = a.T @ b / torch.outer(a.norm(dim=0), b.norm(dim=0)) / self.s.temperature
        others = logits - torch.eye(len(logits)) * (0 if self.s.positive_in_denominator else 1e9)
        loss = (others.logsumexp(0) + others.logsumexp(1) - 2 * logits.diagonal()).mean()
        return loss / 2 if self.s.positive_in_denominator else loss

    def full_graph_loss(self, order: Tensor) -> Tensor:
        return self._contrast([self.embed(graph, self.features) for graph in self._graphs()])

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        sampler = dgl.dataloading.NeighborSampler(list(self.s.fanouts[::-1]))
        samples = [sampler.sample(graph, seeds) for graph in self._graphs()]
        return self._contrast([self.encode(blocks, self.features[nodes]) for nodes, _, blocks in samples])


class PygFtgcl(PlainFtgcl):
    """Full-graph only."""

    def layer(self, inputs: int, outputs: int) -> nn.Module:
        from torch_geometric.nn import GATConv

        return GATConv(inputs, outputs, add_self_loops=False)

    def convert(self, operator: SparseMatrix) -> Any:
        return torch.stack([operator.pattern.indices, operator.pattern.rows]).long()

    def encode(self, blocks: list[Any], h: Tensor) -> Tensor:
        for layer, edge_index in zip(self.layers, blocks, strict=True):
            h = self.activation(layer(h, edge_index))
        return h
