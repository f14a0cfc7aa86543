"""The part of a method that is saved."""

import torch
from torch import Tensor, nn

from dglgcl._inputs import Scaler
from dglgcl.encoders import Encoder, Positions, Readout


class Network(nn.Module):
    """An encoder, and whatever else is set on it."""

    encoder: Encoder
    readout: Readout | None
    positions: Positions | None
    """Only a `NodeMethod` sets these two."""
    fitted_on: Tensor
    """A digest of the training data."""

    def __init__(self, scaler: Scaler | None = None, **parts: nn.Module) -> None:
        super().__init__()
        self.scaler = scaler or Scaler("raw", 0)
        self.register_buffer("fitted_on", torch.zeros(32, dtype=torch.uint8))
        for name, part in parts.items():
            self.add_module(name, part)
