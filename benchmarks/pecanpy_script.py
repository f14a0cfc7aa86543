"""PecanPy's DeepWalk, for an interpreter that has PecanPy and not dglgcl. The result replaces the graph's file."""

import sys
import time

import numpy as np
from pecanpy.pecanpy import FirstOrderUnweighted  # type: ignore[import-not-found]


def main(path: str, walks: int, length: int, seed: int, workers: int) -> None:
    model = FirstOrderUnweighted(workers=workers, random_state=seed)
    with np.load(path) as graph:
        model.indptr, model.indices = (graph[name].astype(np.uint32) for name in ("indptr", "indices"))
    model.data, started = np.ones(len(model.indices), np.float32), time.perf_counter()
    model.set_node_ids([str(node) for node in range(len(model.indptr) - 1)])
    vectors = model.embed(num_walks=walks, walk_length=length - 1, window_size=5)  # It counts steps, not nodes.
    np.savez(path, vectors=vectors, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
