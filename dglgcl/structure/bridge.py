"""Our graphs in NetworKit."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl_kernels import Pattern

_THREADED_FROM = 2**20  # Entries. NetworKit's threads are not torch's, and the two pools fight over short jobs.


def _each_edge_once(graph: Pattern) -> tuple[NDArray[np.uint64], ...]:
    rows, columns = np.arange(graph.num_rows, dtype=np.int32).repeat(graph.indptr.diff()), graph.indices.numpy()
    upper = rows < columns
    return rows[upper].astype(np.uint64), columns[upper].astype(np.uint64)


@contextmanager
def in_networkit(graph: Pattern, repeatable: bool = False) -> Iterator[tuple[Any, Any]]:
    """Yields the module and its copy of a symmetric graph. One thread makes random algorithms `repeatable`."""
    import networkit

    before = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(1 if repeatable or graph.num_entries < _THREADED_FROM else torch.get_num_threads())
    try:
        yield networkit, networkit.GraphFromCoo(_each_edge_once(graph), n=graph.num_rows)
    except RuntimeError as error:
        if "CTRL" in str(error):  # NetworKit takes Ctrl-C for itself while it runs.
            signal.raise_signal(signal.SIGINT)
            raise KeyboardInterrupt from None
        raise
    finally:
        networkit.setNumberOfThreads(before)


def scores_of(algorithm: Any) -> Tensor:
    return torch.from_numpy(np.array(algorithm.run().scores(), np.float32))
