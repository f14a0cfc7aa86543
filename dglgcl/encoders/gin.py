"""The graph isomorphism network. Its blocks hold the self-loops."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from dglgcl._graph import mean_operator
from dglgcl._inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, Pattern, SparseMatrix, linear, matmul, relu_dropout_, row_range, spmm

from .dense import Dense, confine_, multiplies_first, new_weight
from .inference import AdaptableEncoder
from .norm import Norm

Readout = Literal["sums", "mean"]


def edge_sums(block: SparseMatrix, edge_features: Tensor | None) -> Tensor | None:
    """What each node receives of the edges' features. A message is linear in them, so all layers share this."""
    if edge_features is None:
        return None
    entries = torch.arange(len(edge_features), dtype=torch.int32, device=block.device)
    return spmm(SparseMatrix(Pattern(block.pattern.indptr, entries, len(entries)), block.values), edge_features)


class GinLayer(nn.Module):
    """A sum over the block, then Linear, ReLU, Linear, ReLU and batch norm."""

    def __init__(self, inputs: int, hidden: int, outputs: int, edge_width: int) -> None:
        super().__init__()
        self.first, self.second = Dense.random(inputs, hidden), Dense.random(hidden, outputs)
        self.norm = Norm(outputs, relu=True)
        self.edge_weight = nn.Parameter(new_weight(edge_width, hidden)) if edge_width else None

    def finish(self, h: Tensor) -> Tensor:
        return self.norm(linear(relu_dropout_(h, bias=self.first.bias), self.second.weight), self.second.bias)

    def forward(self, block: SparseMatrix, x: Matrix, edges: Tensor | None, tokens: Tensor | None = None) -> Tensor:
        """`tokens` has a value for each target, which adds to every column of its sum."""
        weight = self.first.weight
        if multiplies_first([block], x, weight.shape[1]):
            h = spmm(block, matmul(x, weight))
        else:
            h = linear(spmm(block, x.to_dense()), weight)
        if edges is not None and self.edge_weight is not None:
            h.addmm_(edges, self.edge_weight)
        if tokens is not None:
            h.addmm_(tokens[:, None], weight.sum(0, keepdim=True))
        return self.finish(h)


class GIN(AdaptableEncoder):
    def __init__(self, widths: Sequence[int], hidden: int, edge_width: int = 0, readout: Readout = "sums") -> None:
        super().__init__()
        self.layers = [GinLayer(inputs, hidden, outputs, edge_width) for inputs, outputs in pairwise(widths)]
        for depth, layer in enumerate(self.layers):
            self.add_module(f"layer{depth}", layer)
        self.hops, self.readout = len(self.layers), readout

    def forward(
        self, blocks: Sequence[SparseMatrix], x: Matrix, edges: Tensor | None = None, tokens: Tensor | None = None
    ) -> list[Tensor]:
        """Every layer's output. `edges` is from `edge_sums`."""
        states = [self.layers[0](blocks[0], x, edges, tokens)]
        for layer, block in zip(self.layers[1:], blocks[1:], strict=True):
            states.append(layer(block, states[-1], edges))
        return states

    def start_in(self, axes: Tensor | None) -> None:
        confine_(self.layers[0].first.weight, axes)

    def read_out(self, states: list[Tensor], members: Pattern | None, weights: Tensor | None = None) -> Tensor:
        """`weights` has a value for each node. Without `members` the nodes' own last states are the output."""
        if members is None:
            return states[-1]
        pooling = SparseMatrix.ones(members) if weights is None else SparseMatrix(members, weights)
        if self.readout == "mean":
            return spmm(mean_operator(pooling), states[-1])
        return torch.cat([spmm(pooling, h) for h in states], 1)

    def rows(self, inputs: Inputs) -> Tensor:
        states = self([inputs.graph] * self.hops, inputs.features, edge_sums(inputs.graph, inputs.edge_features))
        return self.read_out(states, inputs.members)

    def on_each(self, graphs: Sequence[Sequence[SparseMatrix]], x: Matrix, draws: Draws | None = None) -> list[Tensor]:
        return [self(blocks, x)[-1] for blocks in graphs]

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        fill = partial(runtime.by_rows, x.device)

        def step(layer: GinLayer, block: SparseMatrix, h: Matrix) -> Tensor:
            weight, width = layer.first.weight, len(layer.second.bias)
            if isinstance(h, Tensor) and h.shape[1] <= weight.shape[1]:
                return fill(len(block), width, lambda *rows: layer(block.row_range(*rows), h, None))
            messages = fill(len(h), weight.shape[1], lambda *rows: matmul(row_range(h, *rows), weight))
            return fill(len(block), width, lambda *rows: layer.finish(spmm(block.row_range(*rows), messages)))

        for layer, block in zip(self.layers, blocks, strict=True):
            x = step(layer, block, x)
        return x.to_dense()
