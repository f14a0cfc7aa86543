"""The encoder: blocks of ReLU(A norm(ReLU(H W1) W2)), read through a mixture of the layers for each task."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from dglgcl._graph import mean_operator
from dglgcl._inputs import Inputs
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl.encoders import AdaptableEncoder, Dense, Norm, Relu
from dglgcl_kernels import Matrix, SparseMatrix, linear, relu_dropout_, spmm

TASKS = ("link", "rank", "cluster")


class Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.first, self.second, self.norm = Dense.random(width, hidden), Dense.random(hidden, width), Norm(width)

    def messages(self, h: Tensor) -> Tensor:
        return self.norm(linear(self.first(h, Relu()), self.second.weight), self.second.bias)


class StructureEncoder(AdaptableEncoder):
    def __init__(self, width: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.input, self.blocks = Dense.random(4, width), [Block(width, hidden) for _ in range(depth)]
        for number, block in enumerate(self.blocks):
            self.add_module(f"block{number}", block)
        self.mixtures = nn.Parameter(torch.zeros(len(TASKS), depth))
        self.scales, self.hops = nn.Parameter(torch.ones(len(TASKS), width)), depth

    def forward(self, operator: SparseMatrix, x: Matrix) -> list[Tensor]:
        """Every block's output."""
        states = [self.input(x).tanh()]
        for block in self.blocks:
            states.append(relu_dropout_(spmm(operator, block.messages(states[-1]))))
        return states[1:]

    def for_tasks(self, states: list[Tensor]) -> tuple[Tensor, ...]:
        mixed = self.mixtures.softmax(1) @ torch.stack(states).flatten(1)
        return (mixed.view(len(mixed), *states[0].shape) * self.scales[:, None]).unbind()

    def _mean_mixture(self) -> Tensor:
        """A weight for each layer and channel."""
        return self.mixtures.softmax(1).T @ self.scales / len(self.scales)

    def rows(self, inputs: Inputs) -> Tensor:
        states = self(inputs.graph, inputs.features)
        if inputs.members is not None:
            means = mean_operator(SparseMatrix.ones(inputs.members))
            states = [spmm(means, h) for h in states]
        return (torch.stack(states) * self._mean_mixture()[:, None]).sum(0)

    def stages(self) -> list[nn.Module]:
        return [self.input, *self.blocks]

    def start_new_task(self) -> None:
        self.mixtures, self.scales = nn.Parameter(0 * self.mixtures[:1]), nn.Parameter(0 * self.scales[:1] + 1)

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        fill, width, features = partial(runtime.by_rows, x.device), self.scales.shape[1], x.to_dense()

        def step(layer: Block, block: SparseMatrix, h: Tensor) -> Tensor:
            messages = fill(len(h), width, lambda start, stop: layer.messages(h[start:stop]))
            return fill(len(block), width, lambda *rows: relu_dropout_(spmm(block.row_range(*rows), messages)))

        h = fill(len(features), width, lambda start, stop: self.input(features[start:stop]).tanh())
        mixed = runtime.new_array(x.device, len(blocks[-1]), width)
        runtime.fill_own(mixed, lambda *_: h.new_zeros(1))

        def add(h: Tensor, weights: Tensor, start: int, stop: int) -> Tensor:
            return mixed[start:stop].addcmul_(h[: len(mixed)][start:stop], weights)

        for layer, block, weights in zip(self.blocks, blocks, self._mean_mixture(), strict=True):
            runtime.fill_own(mixed, partial(add, h := step(layer, block, h), weights))
        return runtime.complete(mixed)
