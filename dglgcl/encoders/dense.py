"""The dense layer, which of its two orders with a sparse product costs less, and the heads."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, linear, matmul, relu_dropout_, spmm

from .norm import Norm

Init = Literal["orthogonal", "xavier"]

_GATHER_COST = 20  # A gathered multiply-add, in dense ones.


def multiplies_first(blocks: Sequence[SparseMatrix], x: Matrix, outputs: int) -> bool:
    """Whether block (x W) costs less than (block x) W, for all of these blocks together."""
    targets, gathers = sum(map(len, blocks)), _GATHER_COST * sum(block.num_entries for block in blocks)
    sources, inputs = x.shape
    return (
        isinstance(x, SparseMatrix) or (sources * inputs + gathers) * outputs < (targets * outputs + gathers) * inputs
    )


def new_weight(inputs: int, outputs: int, init: Init = "xavier") -> Tensor:
    """Both kinds have Xavier's variance. An orthogonal one stretches no direction, so a probe loses less to it."""
    if init == "xavier":
        return nn.init.xavier_uniform_(torch.empty(inputs, outputs, dtype=torch.float32))
    return nn.init.orthogonal_(
        torch.empty(inputs, outputs, dtype=torch.float32), (2 * max(inputs, outputs) / (inputs + outputs)) ** 0.5
    )


def confine_(weight: Tensor, axes: Tensor | None) -> None:
    """Make a first layer read the features along these orthonormal axes alone, and stretch none of them."""
    if axes is not None:
        weight.copy_(axes @ new_weight(axes.shape[1], weight.shape[1], "orthogonal").to(axes.device))


class Relu(NamedTuple):
    """ReLU and dropout at the end of a layer. They share a pass with its bias."""

    dropout: float = 0.0
    seed: int = 0


class Dense(nn.Module):
    """x W + b, for dense or sparse x. W is (inputs, outputs), which is the layout that SpMM gathers from."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(weight.new_zeros(weight.shape[1]))

    @staticmethod
    def random(inputs: int, outputs: int, init: Init = "xavier") -> "Dense":
        return Dense(new_weight(inputs, outputs, init))

    def forward(self, x: Matrix, relu: Relu | None = None) -> Tensor:
        if relu is None:
            return matmul(x, self.weight, self.bias)
        return relu_dropout_(matmul(x, self.weight), *relu, self.bias)

    def on_aggregate(self, x: Tensor, row_sums: Tensor, relu: Relu | None, columns: Tensor | None = None) -> Tensor:
        """`convolve`, given the block's product with the input and its row sums."""
        weight = self._weight_for(columns)
        if relu is None:
            return linear(x, weight, self.bias, row_sums)
        return relu_dropout_(linear(x, weight), *relu, self.bias, row_sums)

    def _weight_for(self, columns: Tensor | None) -> Tensor:
        return self.weight if columns is None else self.weight.index_select(0, columns)

    def convolve(
        self, block: SparseMatrix, x: Matrix, relu: Relu | None = None, columns: Tensor | None = None
    ) -> Tensor:
        """block (x W + b), in whichever order costs less. x may hold only some `columns` of the input."""
        if multiplies_first([block], x, len(self.bias)):
            h = spmm(block, matmul(x, self._weight_for(columns), self.bias))
            return h if relu is None else relu_dropout_(h, *relu)
        return self.on_aggregate(spmm(block, x.to_dense()), block.row_sums(), relu, columns)


class PredictionHead(nn.Module):
    """Batch norm, because pooled sums have any scale, and then two layers."""

    def __init__(self, inputs: int, outputs: int, hidden: int = 64) -> None:
        super().__init__()
        self.norm, self.first, self.second = Norm(inputs), Dense.random(inputs, hidden), Dense.random(hidden, outputs)

    def forward(self, h: Tensor, relu: Relu | None = None) -> Tensor:
        return self.second(self.first(self.norm(h.clone(), h.new_zeros(h.shape[1])), relu or Relu()))


class ProjectionHead(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Dense.random(inputs, width), Dense.random(width, width)

    def forward(self, h: Tensor) -> Tensor:
        return self.second(self.first(h, Relu()))
