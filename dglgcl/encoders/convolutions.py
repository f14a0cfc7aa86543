"""Single-head GAT, GraphSAGE or GCN layers, each followed by PReLU or ELU."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from dglgcl._graph import gcn_operator, mean_operator, with_loops, with_self_weight
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, SparseMatrix, attention, elu_, linear, matmul, prelu, row_range, spmm

from .dense import Init, confine_, multiplies_first, new_weight
from .inference import Encoder

Layer = Literal["gat", "sage", "gcn"]
Activation = Literal["prelu", "elu"]


def operator_for(kind: Layer, graph: SparseMatrix, self_weight: float = 0.0) -> SparseMatrix:
    """What the blocks are cut from, for a graph with sorted rows and no loops."""
    if kind == "sage":
        return mean_operator(graph)
    return with_self_weight(gcn_operator(graph) if kind == "gcn" else mean_operator(with_loops(graph)), self_weight)


class Convolution(nn.Module):
    """A x W. For GAT, attention reweights A first, and GraphSAGE adds x W' of the node itself."""

    def __init__(self, kind: Layer, inputs: int, outputs: int, init: Init) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(new_weight(inputs, outputs, init)), nn.Parameter(torch.zeros(outputs))
        self.attention = nn.Parameter(new_weight(outputs, 2)) if kind == "gat" else None
        self.own_weight = nn.Parameter(new_weight(inputs, outputs, init)) if kind == "sage" else None

    def attend(self, blocks: Sequence[SparseMatrix], x: Matrix) -> Sequence[SparseMatrix]:
        if self.attention is None:
            return blocks
        as_target, as_source = matmul(x, self.weight @ self.attention).T
        return [attention(block, as_target[: len(block)], as_source) for block in blocks]

    def own_part(self, x: Matrix, start: int, stop: int) -> Tensor | None:
        return None if self.own_weight is None else matmul(row_range(x, start, stop), self.own_weight)

    def aggregate(self, block: SparseMatrix, x: Matrix, messages: Tensor | None, own: Tensor | None) -> Tensor:
        """`messages` is x W, or None to aggregate x first. The bias is left to the activation's pass."""
        h = linear(spmm(block, x.to_dense()), self.weight) if messages is None else spmm(block, messages)
        return h if own is None else h.add_(own)

    def forward(self, blocks: Sequence[SparseMatrix], x: Matrix) -> list[Tensor]:
        """The output on each of several blocks of one shape, which share the products of x."""
        messages = matmul(x, self.weight) if multiplies_first(blocks, x, len(self.bias)) else None
        own = self.own_part(x, 0, len(blocks[0]))
        return [self.aggregate(block, x, messages, own) for block in self.attend(blocks, x)]


class ConvolutionStack(Encoder):
    """The last layer is activated too. PReLU has a slope for each channel, which the layers share."""

    def __init__(self, kind: Layer, widths: Sequence[int], activation: Activation, init: Init) -> None:
        super().__init__()
        self.layers = [Convolution(kind, inputs, outputs, init) for inputs, outputs in pairwise(widths)]
        for number, layer in enumerate(self.layers):
            self.add_module(f"layer{number}", layer)
        self.slopes = nn.Parameter(torch.full((max(widths[1:]),), 0.25)) if activation == "prelu" else None
        self.hops = len(self.layers)

    def start_in(self, axes: Tensor | None) -> None:
        for weight in (self.layers[0].weight, self.layers[0].own_weight):
            if weight is not None:
                confine_(weight, axes)

    def _activate(self, layer: Convolution, h: Tensor) -> Tensor:
        return elu_(h, layer.bias) if self.slopes is None else prelu(h, self.slopes[: h.shape[1]], layer.bias)

    def forward(self, blocks: Sequence[SparseMatrix], x: Matrix) -> Tensor:
        return self.on_each([blocks], x)[0]

    def on_each(self, graphs: Sequence[Sequence[SparseMatrix]], x: Matrix, draws: Draws | None = None) -> list[Tensor]:
        """The graphs share the first layer's products."""
        first, *later = self.layers
        outputs = [self._activate(first, h) for h in first([blocks[0] for blocks in graphs], x)]
        for depth, layer in enumerate(later, 1):
            outputs = [self._activate(layer, *layer([g[depth]], h)) for g, h in zip(graphs, outputs, strict=True)]
        return outputs

    def _infer_layer(self, layer: Convolution, block: SparseMatrix, x: Matrix, runtime: Runtime) -> Tensor:
        fill, width, messages = partial(runtime.by_rows, x.device), len(layer.bias), None
        if multiplies_first([block], x, width):
            messages = fill(len(x), width, lambda start, stop: matmul(row_range(x, start, stop), layer.weight))
        (block,) = layer.attend([block], x)

        def compute(start: int, stop: int) -> Tensor:
            own = layer.own_part(x, start, min(stop, len(block)))
            return self._activate(layer, layer.aggregate(block.row_range(start, stop), x, messages, own))

        return fill(len(block), width, compute)

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            x = self._infer_layer(layer, block, x, runtime)
        return x.to_dense()
