"""The graph convolutional encoder, with layer-wise inference, and the projection head."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, linear, matmul, new_floats, relu_dropout, row_range, spmm

from .progress import track
from .randomness import Draws

Allocate = Callable[[int, int], Tensor]

_GATHER_COST = 20  # A gathered multiply-add, in dense ones.
_INFERENCE_ROWS = 16_384


class Dense(nn.Module):
    """x W + b, for dense or sparse x. W is (inputs, outputs), which is the layout that SpMM gathers from."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(weight.shape[1]))

    @staticmethod
    def random(inputs: int, outputs: int) -> "Dense":
        return Dense(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))

    def forward(self, x: Matrix) -> Tensor:
        return matmul(x, self.weight, self.bias)

    def convolve(self, block: SparseMatrix, x: Matrix, columns: Tensor | None = None) -> Tensor:
        """block (x W + b), in whichever order costs less. x may hold only some `columns` of the input."""
        weight = self.weight if columns is None else self.weight.index_select(0, columns)
        (targets, sources), (inputs, outputs) = block.shape, weight.shape
        gathers = _GATHER_COST * block.pattern.num_entries
        if (
            isinstance(x, SparseMatrix)
            or (sources * inputs + gathers) * outputs < (targets * outputs + gathers) * inputs
        ):
            return spmm(block, matmul(x, weight, self.bias))
        return linear(spmm(block, x), weight, self.bias, block.row_sums())


def blocks_of(graph: SparseMatrix, reached: Sequence[int]) -> list[SparseMatrix]:
    """A sampled neighbourhood's matrix for each layer, from the input layer to the seeds."""
    return [graph.row_range(0, targets, sources) for targets, sources in pairwise(reached)][::-1]


class GCN(nn.Module):
    """Layers of the form A (H W + b), with ReLU and dropout between them. A is used as it is given."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.layers = [Dense.random(inputs, outputs) for inputs, outputs in pairwise(widths)]
        for depth, layer in enumerate(self.layers):
            self.add_module(f"layer{depth}", layer)
        self.dropout = dropout

    def forward(self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws, columns: Tensor | None = None) -> Tensor:
        return self.later_layers(blocks[1:], self.layers[0].convolve(blocks[0], x, columns), draws)

    def later_layers(self, blocks: Sequence[SparseMatrix], h: Tensor, draws: Draws | None) -> Tensor:
        """Go on from the first layer's output. Without `draws` there is no dropout."""
        for layer, block in zip(self.layers[1:], blocks, strict=True):
            h = layer.convolve(block, relu_dropout(h, self.dropout, draws.seed()) if draws else relu_dropout(h))
        return h

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, allocate: Allocate = new_floats) -> Tensor:
        """The output without dropout, a layer at a time and some rows at a time.

        Only one array for each layer has a row for every node, and `allocate` may put those on disk.
        A hidden layer is never stored: its rows go through the next layer's weights as they are made.
        """

        def fill(rows: int, width: int, compute: Callable[[int, int], Tensor]) -> Tensor:
            out = allocate(rows, width)
            for start in track(range(0, rows, _INFERENCE_ROWS), "Encoding"):
                out[start : start + _INFERENCE_ROWS] = compute(start, start + _INFERENCE_ROWS)
            return out

        def step(depth: int, messages: Tensor, raw: bool) -> Tensor:
            block, following = blocks[depth], self.layers[depth + 1 : depth + 2]

            def compute(start: int, stop: int) -> Tensor:
                rows = block.row_range(start, stop)
                h = self.layers[depth].convolve(rows, messages) if raw else spmm(rows, messages)
                return following[0](relu_dropout(h)) if following else h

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
        return self.second(relu_dropout(self.first(h)))
