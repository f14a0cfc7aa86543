"""Batch normalisation whose stored statistics are measured, not averaged along the way."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dglgcl_kernels import NORM_EPSILON, batch_norm_


class Norm(nn.Module):
    """Of x + bias or its ReLU; it overwrites x. In training, unless frozen, it keeps the last batch's statistics."""

    moments: Tensor

    def __init__(self, width: int, relu: bool = False) -> None:
        super().__init__()
        self.scale, self.shift, self.relu = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width)), relu
        self.register_buffer("moments", torch.stack([torch.zeros(width), torch.ones(width)]))

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        if self.training and self.scale.requires_grad:
            return batch_norm_(x, bias, self.scale, self.shift, self.moments, self.relu)
        v = x.add_(bias).relu_() if self.relu else x.add_(bias)
        return torch.addcmul(self.shift, v - self.moments[0], self.scale * (self.moments[1] + NORM_EPSILON).rsqrt())


@contextmanager
def calibrating(module: nn.Module) -> Iterator[None]:
    """A forward pass in this block sets the statistics that the module uses afterwards.

    Running averages would be those of augmented batches, and an untrained model would have none.
    """
    module.train()
    with torch.no_grad():
        yield
    module.eval()
