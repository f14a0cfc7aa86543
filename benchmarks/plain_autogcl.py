"""Unsupervised AutoGCL on a collection, as one would write it in DGL and in PyTorch Geometric: the baselines for speed.

They take our node features, and batch a list of graphs at each step, as each library's loader does. They let a graph
lose every node, which is a little less work than ours.
"""

import random
from itertools import pairwise
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl._graph.adjacency import to_dgl
from dglgcl._inputs.collections import batched
from dglgcl.methods.autogcl.objective import AutoGclObjective

from .peers import Peer


def gin_layers(widths: list[int], hidden: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(nn.Linear(a, hidden), nn.ReLU(True), nn.Linear(hidden, b), nn.ReLU(True), nn.BatchNorm1d(b))
        for a, b in pairwise(widths)
    )


class PlainAutoGcl(Peer):
    def __init__(self, ours: AutoGclObjective) -> None:
        self.s, prepared = ours.settings, ours.prepared
        s, loops, width = self.s, prepared.graph.pattern, prepared.features.shape[1]
        super().__init__(torch.empty(len(prepared), 0), s.batch_size)
        assert prepared.members is not None
        pattern = loops.select(loops.rows != loops.indices)[0]
        whole = batched(to_dgl(pattern), pattern, prepared.members.indptr)
        whole.ndata["x"] = prepared.features.to_dense()
        self.graphs = [self.as_item(graph) for graph in dgl.unbatch(whole)]
        self.encoder = gin_layers([width, *[s.hidden_dim] * s.num_layers], s.hidden_dim)
        self.generators = nn.ModuleList(gin_layers([width, s.generator_dim, 3], s.generator_dim) for _ in range(2))
        first, second = nn.Linear(s.hidden_dim * s.num_layers, s.proj_dim), nn.Linear(s.proj_dim, s.proj_dim)
        self.head = nn.Sequential(first, nn.ReLU(True), second)
        self.optimizer = torch.optim.Adam(self.parameters(), s.lr, fused=True)

    def as_item(self, graph: dgl.DGLGraph) -> Any:
        return graph

    def collate(self, graphs: list[Any]) -> tuple[Any, Tensor, tuple[Tensor, Tensor]]:
        batch = dgl.batch(graphs)
        return batch, batch.ndata["x"], batch.edges()

    def aggregate(self, batch: Any, h: Tensor, weights: Tensor | None) -> Tensor:
        return dgl.ops.copy_u_sum(batch, h) if weights is None else dgl.ops.u_mul_e_sum(batch, h, weights)

    def pool(self, batch: Any, h: Tensor) -> Tensor:
        return dgl.ops.segment_reduce(batch.batch_num_nodes(), h)

    def states(self, layers: Any, batch: Any, h: Tensor, weights: Tensor | None = None) -> list[Tensor]:
        states = [h]
        for layer in layers:
            states.append(layer(states[-1] + self.aggregate(batch, states[-1], weights)))
        return states[1:]

    def choose(self, logits: Tensor) -> Tensor:
        return F.gumbel_softmax(logits, hard=True)

    def embed_view(self, view: int, batch: Any, x: Tensor, edges: tuple[Tensor, Tensor]) -> Tensor:
        if view == 2:
            return torch.cat([self.pool(batch, h) for h in self.states(self.encoder, batch, x)], 1)
        keep, _, mask = self.choose(self.states(self.generators[view], batch, x)[-1]).T[:, :, None]
        present = keep + mask
        weights = (present.index_select(0, edges[0]) * present.index_select(0, edges[1]))[:, 0]
        states = self.states(self.encoder, batch, keep * x + mask * x.mean(), weights)
        return torch.cat([self.pool(batch, present * h) for h in states], 1)

    def sampled_loss(self, seeds: Tensor, views: list[int] | None = None) -> Tensor:
        batch = self.collate([self.graphs[number] for number in seeds.tolist()])
        z = F.normalize(
            torch.cat([self.head(self.embed_view(view, *batch)) for view in views or random.sample(range(3), 2)])
        )
        logits = (z @ z.T / self.s.temperature).fill_diagonal_(-torch.inf)
        return F.cross_entropy(logits, torch.arange(len(z)).roll(len(seeds)))


class PygAutoGcl(PlainAutoGcl):
    def __init__(self, ours: AutoGclObjective) -> None:
        from torch_geometric.nn import SimpleConv

        super().__init__(ours)
        self.conv = SimpleConv(aggr="sum")

    def as_item(self, graph: dgl.DGLGraph) -> Any:
        from torch_geometric.data import Data

        return Data(graph.ndata["x"], torch.stack(graph.edges()))

    def collate(self, graphs: list[Any]) -> tuple[Any, Tensor, tuple[Tensor, Tensor]]:
        from torch_geometric.data import Batch

        batch = Batch.from_data_list(graphs)
        return batch, batch.x, batch.edge_index

    def aggregate(self, batch: Any, h: Tensor, weights: Tensor | None) -> Tensor:
        return self.conv(h, batch.edge_index, weights)

    def pool(self, batch: Any, h: Tensor) -> Tensor:
        from torch_geometric.nn import global_add_pool

        return global_add_pool(h, batch.batch, batch.num_graphs)
