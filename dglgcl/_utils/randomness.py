"""All randomness derives from (seed, purpose, counter), so no generator's state needs saving or sharing."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


class Draws:
    """The random choices of one step, epoch or other task."""

    def __init__(self, seed: int, purpose: str, counter: int = 0) -> None:
        self._generator = np.random.default_rng([seed, zlib.crc32(purpose.encode()), counter])

    def seed(self) -> int:
        """A fresh seed for a kernel."""
        return int(self._generator.integers(2**63))

    def between(self, least: int, most: int) -> int:
        return int(self._generator.integers(least, most, endpoint=True))

    def integers(self, bound: int, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.integers(bound, size=shape))

    def permutation(self, size: int) -> Tensor:
        return torch.from_numpy(self._generator.permutation(size))

    def subset(self, size: int, count: int) -> Tensor:
        """At most `count` distinct numbers below `size`, in random order."""
        return torch.from_numpy(self._generator.choice(size, min(size, count), replace=False))

    def gumbel(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.gumbel(size=shape)).float()

    def normal(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.standard_normal(shape, np.float32))


@contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """torch's initialisers and dropout use its global generator; the caller's state of it comes back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(Draws(seed, "weights").seed())
        yield
