"""The proximity views: each node's nearest others, ranked once and cut to any k."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from dglgcl._graph import fingerprint, mean_operator
from dglgcl._inputs import Inputs
from dglgcl._utils.array_cache import BoundedCache, cache_folder
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import nearest_neighbors
from dglgcl.structure.topology import TopologySettings, nystrom_vectors
from dglgcl_kernels import Matrix, Pattern, SparseMatrix, lazily, sddmm, spmm, unit_rows

from .settings import Resolved, View

_LAYOUT = 2  # Raise it when the rankings change.
_CACHE_BYTES = 2**31
_SKETCH_WIDTH = 256


def _vectors(view: View, graph: SparseMatrix, features: Matrix, s: Resolved, runtime: Runtime) -> Matrix:
    if view == "feature":
        return features
    if view == "topology":
        return nystrom_vectors(graph.pattern, s, 0, runtime).to(graph.device)
    if isinstance(features, SparseMatrix):  # Means of sparse rows are dense and as wide, so a sketch stands in.
        features = spmm(features, Draws(0, "sketch").normal(features.shape[1], _SKETCH_WIDTH).to(graph.device))
    means, x = mean_operator(graph), runtime.stored(features).to_dense()
    return runtime.by_rows(x.device, len(x), x.shape[1], lambda *rows: spmm(means.row_range(*rows), x))


def _rank(view: View, graph: SparseMatrix, features: Matrix, s: Resolved, runtime: Runtime) -> Tensor:
    """(n, k) ids, the nearest first, and -1 for a node that has nothing in common."""
    with runtime.progress.task(f"The {view} view"):
        vectors = _vectors(view, graph, features, s, runtime)
        ids = nearest_neighbors(vectors, s.k_range(view)[1], runtime=runtime).ids
        vectors = runtime.stored(lazily(vectors, unit_rows))
        return ids.masked_fill_(sddmm(Pattern.from_table(ids, len(ids)), vectors).view(ids.shape) == 0, -1)


def _cached_rank(
    view: View, graph: SparseMatrix, features: Matrix, s: Resolved, runtime: Runtime, made_by: int
) -> Tensor:
    """It does not depend on the model's seed, so all runs on the same data share it."""
    data = fingerprint(None if view == "feature" else graph, None if view == "topology" else features)
    recipe = s.model_dump(include=set(TopologySettings.model_fields)) if view == "topology" else None
    key = _LAYOUT, view, s.k_range(view)[1], recipe, graph.device.type, data.tolist()
    cache = BoundedCache(cache_folder() / "views", _CACHE_BYTES)
    found = cache.get((key, made_by))
    if not any(runtime.ranks.highest(found is None)) and found is not None:
        runtime.record_search("cached")
        return torch.from_numpy(found).to(graph.device)
    ids = _rank(view, graph, features, s, runtime)
    cache.put((key, runtime.ranks.count), ids.numpy(force=True))
    return ids


def rankings(
    inputs: Inputs, scale: Callable[[Inputs], Matrix], s: Resolved, made_by: int | None = None
) -> dict[View, Tensor]:
    """`made_by` asks for what that many ranks found, as an approximate search depends on their number."""
    rank = partial(_cached_rank, made_by=made_by or inputs.runtime.ranks.count) if s.cache else _rank
    # The topology view needs the most memory, and no scaled copy of the features.
    return {
        view: rank(view, inputs.graph, inputs.features if view == "topology" else scale(inputs), s, inputs.runtime)
        for view in dict.fromkeys(s.views)
    }


def cut(ids: Tensor, k: int, direction: str) -> SparseMatrix:
    """The unweighted graph of each node's first k, with sorted rows."""
    table = Pattern.from_table(ids[:, :k].sort().values, len(ids))
    chosen = table.select(table.indices >= 0)[0]
    return SparseMatrix.ones(chosen if direction == "from_chosen" else chosen.transposed[0])
