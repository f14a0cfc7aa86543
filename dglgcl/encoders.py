"""The graph convolutional encoder, with layer-wise inference, and the projection head."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, linear, matmul, new_floats, relu_dropout_, row_range, spmm

from .progress import track
from .randomness import Draws

Allocate = Callable[[int, int], Tensor]

_GATHER_COST = 20  # A gathered multiply-add, in dense ones.
_INFERENCE_ROWS = 16_384


class Relu(NamedTuple):
    """ReLU and dropout at the end of a layer. They share a pass with its bias."""

    dropout: float = 0.0
    seed: int = 0


class Dense(nn.Module):
    """x W + b, for dense or sparse x. W is (inputs, outputs), which is the layout that SpMM gathers from."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(weight.shape[1]))

    @staticmethod
    def random(inputs: int, outputs: int) -> "Dense":
        return Dense(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))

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
        (targets, sources), inputs, outputs = block.shape, x.shape[1], len(self.bias)
        gathers = _GATHER_COST * block.pattern.num_entries
        if (
            isinstance(x, SparseMatrix)
            or (sources * inputs + gathers) * outputs < (targets * outputs + gathers) * inputs
        ):
            h = spmm(block, matmul(x, self._weight_for(columns), self.bias))
            return h if relu is None else relu_dropout_(h, *relu)
        return self.on_aggregate(spmm(block, x), block.row_sums(), relu, columns)


class GCN(nn.Module):
    """Layers of the form A (H W + b), with ReLU and dropout between them. A is used as it is given."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.layers = [Dense.random(inputs, outputs) for inputs, outputs in pairwise(widths)]
        for depth, layer in enumerate(self.layers):
            self.add_module(f"layer{depth}", layer)
        self.dropout = dropout

    def forward(self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws, columns: Tensor | None = None) -> Tensor:
        h = self.layers[0].convolve(blocks[0], x, self.relu_after(0, draws), columns)
        return self.later_layers(blocks[1:], h, draws)

    def relu_after(self, depth: int, draws: Draws | None = None) -> Relu | None:
        """Without `draws` there is no dropout."""
        if depth == len(self.layers) - 1:
            return None
        return Relu(self.dropout, draws.seed()) if draws else Relu()

    def later_layers(self, blocks: Sequence[SparseMatrix], h: Tensor, draws: Draws | None) -> Tensor:
        """Go on from the first layer's output."""
        for depth, (layer, block) in enumerate(zip(self.layers[1:], blocks, strict=True), 1):
            h = layer.convolve(block, h, self.relu_after(depth, draws))
        return h

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, allocate: Allocate | None = None) -> Tensor:
        """The output without dropout, a layer at a time and some rows at a time.

        Only one array for each layer has a row for every node, and `allocate` may put those on disk.
        A hidden layer is never stored: its rows go through the next layer's weights as they are made.
        """

        def fill(rows: int, width: int, compute: Callable[[int, int], Tensor]) -> Tensor:
            out = allocate(rows, width) if allocate else new_floats(rows, width, device=x.device)
            for start in track(range(0, rows, _INFERENCE_ROWS), "Encoding"):
                out[start : start + _INFERENCE_ROWS] = compute(start, start + _INFERENCE_ROWS)
            return out

        def step(depth: int, messages: Tensor, raw: bool) -> Tensor:
            block, following = blocks[depth], self.layers[depth + 1 : depth + 2]

            def compute(start: int, stop: int) -> Tensor:
                rows = block.row_range(start, stop)
                h = self.layers[depth].convolve(rows, messages) if raw else spmm(rows, messages)
                return following[0](relu_dropout_(h)) if following else h

            return fill(len(block), len((following or self.layers[-1:])[0].bias), compute)

        first = self.layers[0]
        if isinstance(x, SparseMatrix) or x.shape[1] > len(first.bias):
            h = step(0, fill(len(x), len(first.bias), lambda start, stop: first(row_range(x, start, stop))), raw=False)
        else:
            h = step(0, x, raw=True)
        for depth in range(1, len(self.layers)):
            h = step(depth, h, raw=False)
        return h


class ProjectionHead(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Dense.random(inputs, width), Dense.random(width, width)

    def forward(self, h: Tensor) -> Tensor:
        return self.second(self.first(h, Relu()))
