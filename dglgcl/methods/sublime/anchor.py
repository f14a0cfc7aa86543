"""The anchor graph and its bootstrapping."""

import torch
from torch import Tensor, nn

from dglgcl._graph import SparseState, normalized, with_symmetry
from dglgcl._utils.budget import release_pages
from dglgcl_kernels import Pattern, SparseMatrix, kth_smallest, sparing

from .settings import Resolved


class Anchor(nn.Module):
    """After u updates the anchor is tau^u A_0 + M, and only M is capped.

    New edges enter at about (1 - tau) of their weight, so capping the sum would delete every one of them.
    """

    start_share: Tensor

    def __init__(self, start: SparseMatrix, settings: Resolved) -> None:
        super().__init__()
        self._start = normalized(start)
        self._tau = settings.tau
        self.capacity = int(settings.anchor_size * settings.k * len(start)) + self._start.num_entries
        self.register_buffer("start_share", torch.ones((), dtype=torch.float64))
        self.memory = SparseState(
            SparseMatrix.ones(Pattern.from_table(start.pattern.indices.new_empty(len(start), 0), len(start)))
        )
        self.graph = self._start
        self.register_load_state_dict_post_hook(Anchor._combine)

    def _combine(self, _keys: object = None) -> None:
        if self.start_share < 1:
            self.graph = self._start * float(self.start_share) + self.memory.matrix

    def update(self, learned: SparseMatrix) -> None:
        self.graph = self._start  # The old sum must not stand beside the new.
        release_pages()
        memory = learned * (1 - self._tau) + sparing(self.memory.matrix) * self._tau
        excess = memory.num_entries - self.capacity
        release_pages()
        # One threshold for all rows keeps the matrix symmetric.
        threshold = kth_smallest(memory.values, excess) if excess > 0 else 0
        if memory.values.min() <= threshold:
            memory = memory.select(memory.values > threshold)
        self.memory.set(with_symmetry(memory))
        self.start_share *= self._tau
        release_pages()
        self._combine()
        release_pages()
