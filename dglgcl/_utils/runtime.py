"""What a job runs with, apart from its data and settings. A public function makes one, and passes it down."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import new_floats

from .devices import explaining_out_of_memory
from .progress import Progress, showing_progress
from .ranks import Ranks, joined_ranks

_T = TypeVar("_T")
_ROWS_AT_ONCE = 16_384
Rows = Callable[[int, int], Tensor]
"""Gives an array's rows from a start to a stop, which may lie past its end."""


@dataclass(frozen=True)
class Runtime:
    ranks: Ranks = field(default_factory=Ranks)
    progress: Progress = field(default_factory=Progress)
    scratch_folder: Path | None = None
    """Where the arrays with a row for every node go, if not in memory."""
    searches: set[str] | None = None
    """Collects the names of the neighbour searches that ran."""

    def record_search(self, engine: str) -> None:
        if self.searches is not None:
            self.searches.add(engine)

    def map(self, compute: Callable[[_T], Tensor], items: Sequence[_T], description: str) -> Iterator[Tensor]:
        """The result for each item, on every rank. The ranks take the items in turn."""
        ranks = self.ranks
        for start in self.progress.track(range(0, len(items), ranks.count), description):
            turn = items[start : start + ranks.count]
            result = compute(turn[ranks.rank]) if ranks.rank < len(turn) else None
            yield from (ranks.tensor_from(rank, result) for rank in range(len(turn)))

    def new_array(self, device: torch.device, rows: int, width: int) -> Tensor:
        if self.scratch_folder is None or device.type != "cpu":
            return new_floats(rows, width, device=device)
        with tempfile.TemporaryFile(dir=self.scratch_folder) as file:
            if hasattr(os, "posix_fallocate"):  # A mapped write to a full disk would kill the process.
                os.posix_fallocate(file.fileno(), 0, 4 * rows * width)
            return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=(rows, width)))

    def fill(self, out: Tensor, compute: Rows) -> Tensor:
        starts = range(0, len(out), _ROWS_AT_ONCE)
        pieces = self.map(lambda start: compute(start, start + _ROWS_AT_ONCE), starts, "Encoding")
        for start, piece in zip(starts, pieces, strict=True):
            out[start : start + _ROWS_AT_ONCE] = piece
        return out

    def by_rows(self, device: torch.device, rows: int, width: int, compute: Rows) -> Tensor:
        """A new array, computed some rows at a time."""
        if rows <= _ROWS_AT_ONCE:
            return compute(0, _ROWS_AT_ONCE).expand(rows, width).contiguous()
        return self.fill(self.new_array(device, rows, width), compute)


PLAIN = Runtime()
"""One silent process, with all in memory."""


@contextmanager
def running(progress: bool | Progress, memory_advice: Callable[[], str]) -> Iterator[Runtime]:
    with showing_progress(progress) as shown, explaining_out_of_memory(memory_advice):
        yield Runtime(joined_ranks(), shown)
