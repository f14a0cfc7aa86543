"""What a job runs with, apart from its data and settings. A public function makes one, and passes it down."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dglgcl_kernels import LazyRows, Matrix, copied, new_array, row_range

from .budget import new_file, noted, release_pages, reserve, scratch_folder, within_budget
from .devices import explaining_out_of_memory
from .files import drafting
from .progress import Progress, showing_progress
from .ranks import Ranks, joined_ranks

_T = TypeVar("_T")
_ROWS_AT_ONCE = 16_384
Rows = Callable[[int, int], Tensor]
"""Gives an array's rows from a start to a stop, which may lie past its end."""
_shared_on_the_machine = WeakIdKeyDictionary()


@dataclass(frozen=True)
class Runtime:
    ranks: Ranks = field(default_factory=Ranks)
    progress: Progress = field(default_factory=Progress)
    searches: set[str] | None = None
    """Collects the names of the neighbour searches that ran."""
    output: Path | None = None
    """The .npy file of rank 0 that embeddings go to. With one, all arrays with a row for each node are files."""
    only_lead_reads_output: bool = False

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

    def new_array(
        self, device: torch.device, rows: int, width: int, dtype: torch.dtype = torch.float32, is_output: bool = False
    ) -> Tensor:
        """The ranks of a machine share it, so only `fill` may write to it."""
        is_output = is_output and self.output is not None
        if device.type == "cpu" and rows > _ROWS_AT_ONCE:
            if is_output or max(map(self.ranks.machines.count, self.ranks.machines)) > 1:
                return self._named_array((rows, width), dtype, self.output if is_output and self.ranks.leads else None)
            if self.output:
                return torch.from_numpy(new_file(rows * width * dtype.itemsize)).view(dtype).view(rows, width)
        return new_array(rows, width, dtype=dtype, device=device)

    def _named_array(self, shape: tuple[int, int], dtype: torch.dtype, path: Path | None) -> Tensor:
        """The first rank of each machine makes a .npy file, and all of its ranks map it."""
        ranks, first = self.ranks, self.ranks.machines[self.ranks.rank]
        with ExitStack() as stack:
            if ranks.rank == first:
                path = path or stack.enter_context(drafting(scratch_folder())) / "array.npy"
                np.lib.format.open_memmap(path, "w+", torch.empty(0, dtype=dtype).numpy().dtype, shape)
                with path.open("r+b") as file:
                    reserve(file, path.stat().st_size, path.parent)
            name = ranks.everyones(str(path and path.absolute()))[first]
            array = torch.from_numpy(noted(np.load(name, mmap_mode="r+")))
            ranks.wait_for_all()
        _shared_on_the_machine[array] = ranks.on_this_machine > 1
        return array

    def fill_own(self, out: Tensor, compute: Rows) -> None:
        """This rank's blocks, which are the same ones each time."""
        starts = range(self.ranks.rank * _ROWS_AT_ONCE, len(out), self.ranks.count * _ROWS_AT_ONCE)
        release_pages()
        for start in self.progress.track(starts, "Encoding"):
            out[start : start + _ROWS_AT_ONCE] = compute(start, start + _ROWS_AT_ONCE)

    def complete(self, out: Tensor, is_output: bool = False) -> Tensor:
        """Send the blocks of `fill_own` to each other copy of the array, one at a time."""
        ranks = self.ranks
        holders = ranks.machines if out in _shared_on_the_machine else range(ranks.count)
        wanting = [0] if is_output and self.only_lead_reads_output else sorted(set(holders))
        for number, block in enumerate(out.split(_ROWS_AT_ONCE)):
            for holder in wanting:
                if holder != holders[owner := number % ranks.count]:
                    ranks.hand_over(block, owner, holder)
        ranks.wait_for_all()
        return out

    def fill(self, out: Tensor, compute: Rows) -> Tensor:
        self.ranks.wait_for_all()  # Another rank may still be reading what it held.
        self.fill_own(out, compute)
        return self.complete(out)

    def by_rows(
        self, device: torch.device, rows: int, width: int, compute: Rows, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """A new array, computed some rows at a time."""
        if rows <= _ROWS_AT_ONCE:
            return compute(0, _ROWS_AT_ONCE).to(dtype).expand(rows, width).contiguous()
        return self.fill(self.new_array(device, rows, width, dtype), compute)

    def stored(self, matrix: Matrix) -> Matrix:
        """For a pass that reads each row many times."""
        if not isinstance(matrix, LazyRows):
            return matrix
        return self.by_rows(
            matrix.device, len(matrix), matrix.shape[1], lambda *rows: row_range(matrix, *rows).to_dense()
        )


def unshared(array: Tensor) -> Tensor:
    """For a caller who may write to it."""
    return copied(array) if _shared_on_the_machine.get(array) else array


PLAIN = Runtime()
"""One silent process."""


@contextmanager
def running(
    progress: bool | Progress, memory_advice: Callable[[], str], folder: Path | None = None
) -> Iterator[Runtime]:
    """A large job's arrays are files in `folder`, or by default in the cache."""
    ranks = joined_ranks()
    with (
        showing_progress(progress) as shown,
        explaining_out_of_memory(memory_advice),
        within_budget(folder, ranks.on_this_machine),
    ):
        yield Runtime(ranks, shown)
