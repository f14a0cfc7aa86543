"""Our graphs in NetworKit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import Pattern

_THREADED_FROM = 2**20  # Entries. NetworKit's threads are not torch's, and the two pools fight over short jobs.


@contextmanager
def in_networkit(graph: Pattern, repeatable: bool = False) -> Iterator[tuple[Any, Any]]:
    """Yields the module and its copy of a symmetric graph. One thread makes random algorithms `repeatable`."""
    import networkit

    before = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(1 if repeatable or graph.num_entries < _THREADED_FROM else torch.get_num_threads())
    rows, columns = graph.rows.numpy(), graph.indices.numpy()
    ends = tuple(ids[rows < columns].astype(np.uint64) for ids in (rows, columns))
    try:
        yield networkit, networkit.GraphFromCoo(ends, n=graph.num_rows)
    finally:
        networkit.setNumberOfThreads(before)


def scores_of(algorithm: Any) -> Tensor:
    return torch.from_numpy(np.array(algorithm.run().scores(), np.float32))
