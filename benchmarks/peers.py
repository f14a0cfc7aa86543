"""What the baselines for speed share: an epoch of random batches, with Adam."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dgl
import torch
from torch import Tensor, nn

from dglgcl._graph.adjacency import to_dgl
from dglgcl._inputs.inputs import Inputs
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

    def embed(self, graph: Any, x: Tensor) -> Tensor:
        raise NotImplementedError

    def convert(self, operator: SparseMatrix) -> Any:
        return weighted_graph(operator)

    def inference(self, prepared: Inputs) -> Callable[[], Tensor]:
        return partial(self.eval().embed, self.convert(prepared.graph), prepared.features.to_dense())

    def take_step(self, seeds: Tensor) -> Tensor:
        loss = self.sampled_loss(seeds) if self.batch_size else self.full_graph_loss(seeds)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.step += 1
        return loss.detach()

    def epoch_parts(self) -> tuple[Callable[[], None], list[Callable[[], Tensor]]]:
        """What comes before the steps, and the steps."""
        order = torch.randperm(len(self.features))
        batches = order.tensor_split(-(-len(order) // (self.batch_size or len(order))))
        return torch.no_grad()(partial(self.before_epoch, order)), [partial(self.take_step, seeds) for seeds in batches]


def rescaling(graph: dgl.DGLGraph, block: dgl.DGLGraph) -> Tensor:
    """For each edge of a block, its target's degree over the number of edges drawn."""
    return dgl.ops.copy_v(block, graph.in_degrees(block.dstdata[dgl.NID]) / block.in_degrees().clamp(min=1))


def weighted_graph(matrix: SparseMatrix) -> dgl.DGLGraph:
    graph = to_dgl(matrix.pattern, matrix.values)
    graph.create_formats_()
    return graph
