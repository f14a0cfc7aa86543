"""The metric learners: maps from features to the vectors whose cosines score pairs. Each starts near the identity."""

import torch
from torch import nn

from dglgcl.encoders import Dense, Relu
from dglgcl_kernels import Matrix, SparseMatrix, gate_columns

from .settings import Resolved


class Attentive(nn.Module):
    """A weight for each column in each layer. Sparse features stay sparse."""

    def __init__(self, width: int, settings: Resolved) -> None:
        super().__init__()
        self.first, self.second = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        self.activation, self.scale = settings.activation, settings.tanh_scale if settings.activation == "tanh" else 1

    def forward(self, x: Matrix, blocks: list[SparseMatrix]) -> Matrix:
        return gate_columns(x, self.scale * self.first, self.second, self.activation)


class Layered(nn.Module):
    """The MLP learner or, given a block of the graph for each layer, the GNN learner."""

    def __init__(self, width: int, settings: Resolved) -> None:
        super().__init__()
        self.first, self.second = Dense(torch.eye(width)), Dense(torch.eye(width))
        self.activation, self.scale = settings.activation, settings.tanh_scale

    def forward(self, x: Matrix, blocks: list[SparseMatrix]) -> Matrix:
        relu = Relu() if self.activation == "relu" else None
        h = self.first.convolve(blocks[0], x, relu) if blocks else self.first(x, relu)
        h = h.mul_(self.scale).tanh_() if relu is None else h
        return self.second.convolve(blocks[1], h) if blocks else self.second(h)


def new_learner(width: int, settings: Resolved) -> nn.Module:
    """FGP's parameters belong to pairs of nodes, so it has no learner in this sense."""
    if settings.learner == "fgp":
        return nn.Identity()
    return (Attentive if settings.learner == "attentive" else Layered)(width, settings)
