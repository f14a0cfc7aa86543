"""The metric learners: maps from features to the vectors whose cosines score pairs. Each starts near the identity."""

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, gate_columns, relu_dropout

from ...encoders import Dense
from .settings import Resolved


class Attentive(nn.Module):
    """A weight for each column in each layer. Sparse features stay sparse."""

    def __init__(self, width: int, settings: Resolved) -> None:
        super().__init__()
        self.first, self.second = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        self.activation = settings.activation

    def forward(self, x: Matrix, blocks: list[SparseMatrix]) -> Matrix:
        return gate_columns(x, self.first, self.second, self.activation)


class Layered(nn.Module):
    """The MLP learner or, given a block of the graph for each layer, the GNN learner."""

    def __init__(self, width: int, settings: Resolved) -> None:
        super().__init__()
        self.first, self.second = Dense(torch.eye(width)), Dense(torch.eye(width))
        self.activation = settings.activation

    def _activate(self, h: Tensor) -> Tensor:
        return relu_dropout(h) if self.activation == "relu" else h.tanh_()

    def forward(self, x: Matrix, blocks: list[SparseMatrix]) -> Matrix:
        if blocks:
            return self.second.convolve(blocks[1], self._activate(self.first.convolve(blocks[0], x)))
        return self.second(self._activate(self.first(x)))


def new_learner(width: int, settings: Resolved) -> nn.Module:
    """FGP's parameters belong to pairs of nodes, so it has no learner in this sense."""
    if settings.learner == "fgp":
        return nn.Identity()
    return (Attentive if settings.learner == "attentive" else Layered)(width, settings)
