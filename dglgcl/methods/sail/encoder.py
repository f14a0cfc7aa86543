"""SAIL's one layer: F = X W, and H = PReLU(P^r F)."""

from collections.abc import Sequence
from functools import partial, reduce

import torch
from torch import Tensor, nn

from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl.encoders import Encoder, Init, confine_, new_weight
from dglgcl_kernels import Matrix, SparseMatrix, matmul, prelu, row_range, spmm


def propagate(blocks: Sequence[SparseMatrix], x: Tensor) -> Tensor:
    return reduce(lambda h, block: spmm(block, h), blocks, x)


class SailEncoder(Encoder):
    def __init__(self, inputs: int, width: int, hops: int, init: Init) -> None:
        super().__init__()
        self.weight, self.slopes = (
            nn.Parameter(new_weight(inputs, width, init)),
            nn.Parameter(torch.full((width,), 0.25)),
        )
        self.hops = hops

    def start_in(self, axes: Tensor | None) -> None:
        confine_(self.weight, axes)
        self.slopes.fill_(1)

    def project(self, x: Matrix) -> Tensor:
        return matmul(x, self.weight)

    def activate(self, smoothed: Tensor) -> Tensor:
        return prelu(smoothed, self.slopes)

    def forward(self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws | None = None) -> Tensor:
        return self.activate(propagate(blocks, self.project(x)))

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        """It propagates on the narrower side of the weights."""
        fill, width = partial(runtime.by_rows, x.device), len(self.slopes)
        narrow = isinstance(x, Tensor) and x.shape[1] <= width
        h = x.to_dense() if narrow else fill(len(x), width, lambda *rows: self.project(row_range(x, *rows)))

        def hop(h: Tensor, block: SparseMatrix) -> Tensor:
            return fill(len(block), h.shape[1], lambda *rows: spmm(block.row_range(*rows), h))

        def finish(start: int, stop: int) -> Tensor:
            smoothed = spmm(blocks[-1].row_range(start, stop), h)
            return self.activate(self.project(smoothed) if narrow else smoothed)

        h = reduce(hop, blocks[:-1], h)
        return fill(len(blocks[-1]), width, finish)
