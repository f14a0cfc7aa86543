"""The proximity views: each node's nearest others, ranked once and cut to any k."""

import contextlib
import hashlib

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Pattern, SparseMatrix, sddmm, spmm, unit_rows

from ...data.cache import cache_folder
from ...features import fingerprint
from ...files import atomically
from ...graphs import mean_operator
from ...knn import nearest_neighbors
from ...knn.engines import record_search
from ...randomness import Draws
from ...structure.topology import TopologySettings, nystrom_vectors
from .settings import Resolved, View

_LAYOUT = 1  # Raise it when the rankings change.
_SKETCH_WIDTH = 256


def _vectors(view: View, graph: SparseMatrix, features: Matrix, s: Resolved) -> Matrix:
    if view == "feature":
        return features
    if view == "topology":
        return nystrom_vectors(graph.pattern, s, 0).to(graph.device)
    if isinstance(features, SparseMatrix):  # Means of sparse rows are dense and as wide, so a sketch stands in.
        features = spmm(features, Draws(0, "sketch").normal(features.shape[1], _SKETCH_WIDTH).to(graph.device))
    return spmm(mean_operator(graph), features)


def _rank(vectors: Matrix, k: int) -> Tensor:
    """(n, k) ids, the nearest first, and -1 for a node that has nothing in common."""
    ids = nearest_neighbors(vectors, k).ids
    return ids.masked_fill(sddmm(Pattern.from_table(ids, len(ids)), unit_rows(vectors)).view(ids.shape) == 0, -1)


def ranking(view: View, graph: SparseMatrix, features: Matrix, k: int, s: Resolved) -> Tensor:
    """It does not depend on the model's seed, so all runs on the same data share it through the cache."""
    if not s.cache:
        return _rank(_vectors(view, graph, features, s), k)
    data = fingerprint(None if view == "feature" else graph, None if view == "topology" else features)
    recipe = s.model_dump(include=set(TopologySettings.model_fields)) if view == "topology" else None
    key = repr((_LAYOUT, view, k, recipe, graph.device.type, data.tolist()))
    path = cache_folder() / "views" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    with contextlib.suppress(Exception), path.open("rb") as file:  # Whatever is wrong with it, it is made again.
        ids = torch.from_numpy(np.load(file)["ids"])  # The archive's checksum vouches for the values.
        record_search("cached")
        return ids.to(graph.device)
    ids = _rank(_vectors(view, graph, features, s), k)
    with contextlib.suppress(OSError), atomically(path) as draft:  # Training can do without the cache.
        np.savez(draft, ids=ids.numpy(force=True))
    return ids


def cut(ids: Tensor, k: int, direction: str) -> SparseMatrix:
    """The unweighted graph of each node's first k, with sorted rows."""
    table = Pattern.from_table(ids[:, :k].sort().values, len(ids))
    chosen = table.select(table.indices >= 0)[0]
    return SparseMatrix.ones(chosen if direction == "from_chosen" else chosen.transposed[0])
