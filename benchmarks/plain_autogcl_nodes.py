"""AutoGCL on one graph as one would write it in DGL and in PyTorch Geometric: the baselines for speed."""

import random
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl.methods.autogcl.objective import AutoGclObjective
from dglgcl_kernels import SparseMatrix

from .peers import Peer, rescaling
from .plain_autogcl import gin_layers
from .plain_sublime import plain_contrast


class PlainNodeAutoGcl(Peer):
    def __init__(self, ours: AutoGclObjective) -> None:
        self.s = s = ours.settings
        super().__init__(ours.prepared.features.to_dense(), s.batch_size)
        width, self.graph = self.features.shape[1], self.convert(ours.prepared.graph)
        self.encoder = gin_layers([width, *[s.hidden_dim] * s.num_layers], s.hidden_dim)
        self.generators = nn.ModuleList(gin_layers([width, s.generator_dim, 3], s.generator_dim) for _ in range(2))
        self.head = nn.Sequential(nn.Linear(s.hidden_dim, s.proj_dim), nn.ReLU(True), nn.Linear(s.proj_dim, s.proj_dim))
        self.optimizer = torch.optim.Adam(self.parameters(), s.lr, fused=True)

    def aggregate(self, block: Any, h: Tensor, weights: Tensor) -> Tensor:
        return dgl.ops.u_mul_e_sum(block, h, weights)

    def layer(self, mlp: Any, block: Any, h: Tensor, weights: Tensor, rim: bool = False, tokens: Any = None) -> Tensor:
        """It aggregates on the narrower side of the first weights. A node on the rim of a sample sees only itself."""
        first, narrows = mlp[0], mlp[0].out_features < mlp[0].in_features
        h = F.linear(h, first.weight) if narrows else h
        summed = self.aggregate(block, h, weights)
        summed = torch.cat([summed, h[len(summed) :]]) if rim and len(summed) < len(h) else summed
        h = summed + first.bias if narrows else first(summed)
        return mlp[1:](h if tokens is None else torch.addmm(h, tokens, first.weight.sum(1)[None]))

    def choose(self, logits: Tensor) -> Tensor:
        return F.gumbel_softmax(logits, hard=True)

    def encode(self, view: int, blocks: list[Any], weights: list[Tensor], x: Tensor) -> Tensor:
        h, tokens, weights = x, None, list(weights)
        if view < 2:
            for mlp in self.generators[view].children():
                h = self.layer(mlp, blocks[0], h, weights[0], rim=True)
            choices, h = self.choose(h), x
            for depth, block in enumerate(blocks):
                sources, targets = block.edges()
                (keep, drop, mask), is_loop = choices.index_select(0, sources).T, sources == targets
                weights[depth] = weights[depth] * torch.where(is_loop, 1, keep + mask)
                if not depth:
                    tokens = x.mean() * dgl.ops.copy_e_sum(block, weights[0] * mask)[:, None]
                    weights[0] = weights[0] * (keep + is_loop * drop)
        for mlp, block, own in zip(self.encoder, blocks, weights, strict=True):
            h, tokens = self.layer(mlp, block, h, own, tokens=tokens), None
        return h

    def embed(self, graph: Any, x: Tensor, view: int = 2) -> Tensor:
        return self.encode(view, [graph] * len(self.encoder), [graph.edata["w"]] * len(self.encoder), x)

    def views(self) -> list[int]:
        return random.sample(range(3), 2)

    def full_graph_loss(self, order: Tensor) -> Tensor:
        a, b = (self.head(self.embed(self.graph, self.features, view))[order] for view in self.views())
        return plain_contrast(a, b, self.s)

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        nodes, _, blocks = dgl.dataloading.NeighborSampler(list(self.s.fanouts[::-1])).sample(self.graph, seeds)
        weights, x = [block.edata["w"] * rescaling(self.graph, block) for block in blocks], self.features[nodes]
        a, b = (self.head(self.encode(view, blocks, weights, x)) for view in self.views())
        return plain_contrast(a, b, self.s)


class PygNodeAutoGcl(PlainNodeAutoGcl):
    """Full-graph only."""

    def convert(self, operator: SparseMatrix) -> Any:
        from torch_geometric.nn import SimpleConv

        self.conv, self.edge_index = (
            SimpleConv("sum"),
            torch.stack([operator.pattern.indices, operator.pattern.rows]).long(),
        )
        return super().convert(operator)

    def aggregate(self, block: Any, h: Tensor, weights: Tensor) -> Tensor:
        return self.conv(h, self.edge_index, weights)
