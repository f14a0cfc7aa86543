"""The graph convolutional encoder with ReLU and dropout."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, SparseMatrix, relu_dropout_, row_range, spmm

from .dense import Dense, Relu, confine_
from .inference import Encoder


class GCN(Encoder):
    """Layers of the form A (H W + b), with ReLU and dropout between them. A is used as it is given."""

    def __init__(self, widths: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = [Dense.random(inputs, outputs) for inputs, outputs in pairwise(widths)]
        for depth, layer in enumerate(self.layers):
            self.add_module(f"layer{depth}", layer)
        self.dropout, self.hops = dropout, len(self.layers)

    def forward(
        self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws | None = None, columns: Tensor | None = None
    ) -> Tensor:
        h = self.layers[0].convolve(blocks[0], x, self.relu_after(0, draws), columns)
        return self.later_layers(blocks[1:], h, draws)

    def start_in(self, axes: Tensor | None) -> None:
        confine_(self.layers[0].weight, axes)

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
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        """The output without dropout, a layer at a time and some rows at a time.

        Only one array for each layer has a row for every node, and the runtime may put those on disk.
        A hidden layer is never stored: its rows go through the next layer's weights as they are made.
        """

        fill = partial(runtime.by_rows, x.device)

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
            h = step(0, x.to_dense(), raw=True)
        for depth in range(1, len(self.layers)):
            h = step(depth, h, raw=False)
        return h
