"""SAIL as one would write it in DGL and in PyTorch Geometric: the baselines for speed.

All three terms are on from the first step. They propagate the features once where that is cheaper, as we do, and
they do not check that a negative is no neighbour, which is a little less work than ours.
"""

import warnings
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl._graph.operators import mean_operator
from dglgcl.methods.sail.objective import SailObjective
from dglgcl_kernels import SparseMatrix

from .peers import Peer


class PlainSail(Peer):
    def __init__(self, ours: SailObjective) -> None:
        self.s = s = ours.settings
        super().__init__(ours.features.to_dense(), s.batch_size)
        self.weight, self.activation = nn.Parameter(ours.student.weight.detach().clone()), nn.PReLU(s.encoder_dim)
        self.operator, self.graph = self.convert(ours.operator), self.convert(mean_operator(ours.graph))
        self.edges = ours.graph.pattern.indices.long(), ours.graph.pattern.rows.long()
        self.smoothed = self.smooth(self.features) if s.batch_size or self.features.shape[1] <= s.encoder_dim else None
        self.teacher_weight = self.weight.detach().clone()
        self.teacher = None if s.batch_size else F.leaky_relu(self.smooth(self.features @ self.teacher_weight), 0.25)
        self.optimizer = torch.optim.Adam(self.parameters(), s.lr, fused=True)

    def embed(self, graph: Any, x: Tensor) -> Tensor:
        narrow = x.shape[1] <= self.s.encoder_dim
        return self.activation(self.smooth(x) @ self.weight if narrow else self.smooth(x @ self.weight))

    def aggregate(self, graph: Any, x: Tensor) -> Tensor:
        return dgl.ops.u_mul_e_sum(graph, x, graph.edata["w"])

    def neighbor_mean(self, graph: Any, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_mean(graph, x)

    def scores(self, columns: Tensor, rows: Tensor, by_column: Tensor, by_row: Tensor) -> Tensor:
        pairs = dgl.create_block((columns, rows), len(by_column), len(by_row))
        return dgl.ops.u_dot_v(pairs, by_column, by_row).squeeze(1)

    def smooth(self, x: Tensor) -> Tensor:
        for _ in range(self.s.hops):
            x = self.aggregate(self.operator, x)
        return x

    def draw(self, size: int, count: int) -> Tensor:
        return torch.randint(size, (count,))

    def _loss(
        self, graph: Any, edges: tuple[Tensor, Tensor], h: Tensor, f: Tensor, around_h: Tensor, teacher: Tensor
    ) -> Tensor:
        s, size, (sources, targets) = self.s, len(h), edges
        left, right = (F.normalize(h), F.normalize(f)) if s.score == "cosine" else (h, f)
        both = torch.cat([sources, self.draw(size, len(sources))])
        positive, negative = self.scores(both, targets.repeat(2), right, left).view(2, -1) / s.temperature
        sets = self.draw(size, size * s.set_size), torch.arange(size).repeat_interleave(s.set_size)
        seeds = right[:size] if len(right) > size else right
        with torch.no_grad():
            wanted = (self.scores(*sets, seeds, left).view(size, -1) / s.temperature).softmax(1)
            goals = [torch.lerp(teacher, self.neighbor_mean(graph, z), s.alpha) for z in (f, around_h)]
        intra = F.cross_entropy(self.scores(*sets, seeds, seeds).view(size, -1) / s.temperature, wanted)
        inter = F.mse_loss(f[:size] if len(f) > size else f, goals[0]) + F.mse_loss(h, goals[1])
        return s.edge_weight * F.softplus(negative - positive).mean() + s.intra_weight * intra + s.inter_weight * inter

    def full_graph_loss(self, order: Tensor) -> Tensor:
        assert self.teacher is not None
        f = self.features @ self.weight
        h = self.activation(self.smooth(f) if self.smoothed is None else self.smoothed @ self.weight)
        return self._loss(self.graph, self.edges, h, f, h, self.teacher)

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        assert self.smoothed is not None
        nodes, _, (block,) = dgl.dataloading.NeighborSampler([self.s.fanouts[0]]).sample(self.graph, seeds)
        smoothed = self.smoothed[nodes]
        with torch.no_grad():
            around_h = self.activation(smoothed @ self.weight)
            teacher = F.leaky_relu_(smoothed[: len(seeds)] @ self.teacher_weight, 0.25)
        h = self.activation(smoothed[: len(seeds)] @ self.weight)
        return self._loss(block, block.edges(), h, self.features[nodes] @ self.weight, around_h, teacher)


class PygSail(PlainSail):
    """Full-graph only. It aggregates with CSR tensors, which is PyTorch Geometric's fast path."""

    def convert(self, matrix: SparseMatrix) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # torch calls its CSR tensors a beta feature.
            return torch.sparse_csr_tensor(*matrix.pattern.moved(Tensor.long).arrays, matrix.values, matrix.shape)

    def aggregate(self, graph: Any, x: Tensor) -> Tensor:
        from torch_geometric.utils import spmm

        return spmm(graph, x)

    neighbor_mean = aggregate

    def scores(self, columns: Tensor, rows: Tensor, by_column: Tensor, by_row: Tensor) -> Tensor:
        """In pieces, or the gathered rows of a large graph would not fit in memory."""
        pieces = zip(columns.split(2**20), rows.split(2**20), strict=True)
        return torch.cat(
            [torch.linalg.vecdot(by_column.index_select(0, c), by_row.index_select(0, r)) for c, r in pieces]
        )
