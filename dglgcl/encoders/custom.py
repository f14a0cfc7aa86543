"""A user's encoder or DGL sampler, in the form that the methods take."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._graph import to_block
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, SparseMatrix

from .inference import Encoder


def describe_part(part: Any) -> str | None:
    """Enough to tell another part from the one that a checkpoint was trained with."""
    if isinstance(part, nn.Module):
        return f"{type(part).__name__}{[tuple(weight.shape) for weight in part.parameters()]}"
    return None if part is None else f"{type(part).__name__}{getattr(part, 'fanouts', '')}"


class CustomEncoder(Encoder):
    """A copy of a module that is called as module(blocks, x), with DGL blocks that have weights in edata["w"]."""

    def __init__(self, module: nn.Module, inputs: int, outputs: int, hops: int) -> None:
        super().__init__()
        self.module, self.inputs, self.outputs, self.hops = copy.deepcopy(module), inputs, outputs, hops

    def forward(
        self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws | None = None, columns: Tensor | None = None
    ) -> Tensor:
        x = x.to_dense()
        if columns is not None:
            x = x.new_zeros(len(x), self.inputs).index_copy_(1, columns, x)
        with seeded_torch(draws.seed() if draws else 0):  # Its dropout uses torch's generator.
            rows = self.module([to_block(block) for block in blocks], x)
        if rows.shape != (wanted := (len(blocks[-1]), self.outputs)):
            raise InputError(
                f"the encoder gave {tuple(rows.shape)} for {self.hops} blocks, where {wanted} is needed; "
                "set out_dim to its width, and num_layers to its depth"
            )
        return rows

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        return self.eval()(blocks, x)
