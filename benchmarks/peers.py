"""What the baselines for speed share: an epoch of random batches, with Adam."""

import time

import dgl
import torch
from torch import Tensor, nn

from dglgcl.graphs import to_dgl
from dglgcl_kernels import SparseMatrix


class Peer(nn.Module):
    optimizer: torch.optim.Optimizer

    def __init__(self, features: Tensor, batch_size: int | None) -> None:
        super().__init__()
        self.features, self.batch_size, self.step = features, batch_size, 0

    def before_epoch(self, order: Tensor) -> None: ...

    def full_graph_loss(self, order: Tensor) -> Tensor:
        raise NotImplementedError

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        raise NotImplementedError

    def epoch(self) -> tuple[float, float]:
        """Its seconds and its last loss."""
        started, order = time.perf_counter(), torch.randperm(len(self.features))
        with torch.no_grad():
            self.before_epoch(order)
        for seeds in order.tensor_split(-(-len(order) // (self.batch_size or len(order)))):
            loss = self.sampled_loss(seeds) if self.batch_size else self.full_graph_loss(seeds)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.step += 1
        return time.perf_counter() - started, loss.item()


def weighted_graph(matrix: SparseMatrix) -> dgl.DGLGraph:
    graph = to_dgl(matrix.pattern, matrix.values)
    graph.create_formats_()
    return graph
