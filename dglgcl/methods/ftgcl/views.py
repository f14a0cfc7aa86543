"""The proximity views: each node's nearest others, ranked once and cut to any k."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Pattern, SparseMatrix, sddmm, spmm, unit_rows

from ... import ranks
from ...data.cache import cache_folder
from ...features import fingerprint
from ...files import atomically
from ...graphs import mean_operator
from ...knn import nearest_neighbors
from ...knn.engines import record_search
from ...progress import task
from ...randomness import Draws
from ...structure.topology import TopologySettings, nystrom_vectors
from .settings import Resolved, View

_LAYOUT = 2  # Raise it when the rankings change.
_SKETCH_WIDTH = 256


def _vectors(view: View, graph: SparseMatrix, features: Matrix, s: Resolved) -> Matrix:
    if view == "feature":
        return features
    if view == "topology":
        return nystrom_vectors(graph.pattern, s, 0).to(graph.device)
    if isinstance(features, SparseMatrix):  # Means of sparse rows are dense and as wide, so a sketch stands in.
        features = spmm(features, Draws(0, "sketch").normal(features.shape[1], _SKETCH_WIDTH).to(graph.device))
    return spmm(mean_operator(graph), features)


def _rank(view: View, graph: SparseMatrix, features: Matrix, k: int, s: Resolved) -> Tensor:
    """(n, k) ids, the nearest first, and -1 for a node that has nothing in common."""
    with task(f"The {view} view", None):
        vectors = _vectors(view, graph, features, s)
        ids = nearest_neighbors(vectors, k).ids
        return ids.masked_fill(sddmm(Pattern.from_table(ids, len(ids)), unit_rows(vectors)).view(ids.shape) == 0, -1)


def _cached_ranking(view: View, graph: SparseMatrix, features: Matrix, k: int, s: Resolved, made_by: int) -> Tensor:
    """It does not depend on the model's seed, so all runs on the same data share it."""
    data = fingerprint(None if view == "feature" else graph, None if view == "topology" else features)
    recipe = s.model_dump(include=set(TopologySettings.model_fields)) if view == "topology" else None
    key, ids = hashlib.sha256(repr((_LAYOUT, view, k, recipe, graph.device.type, data.tolist())).encode()), None
    wanted, path = (
        cache_folder() / "views" / f"{key.hexdigest()[:32]}-{count}.npz" for count in (made_by, ranks.count())
    )
    with contextlib.suppress(Exception), wanted.open("rb") as file:  # Whatever is wrong with it, it is made again.
        ids = torch.from_numpy(np.load(file)["ids"])  # The archive's checksum vouches for the values.
    if not any(ranks.highest(ids is None)) and ids is not None:
        record_search("cached")
        return ids.to(graph.device)
    ids = _rank(view, graph, features, k, s)
    with contextlib.suppress(OSError), atomically(path) as draft:  # Training can do without the cache.
        np.savez(draft, ids=ids.numpy(force=True))
    return ids


def rankings(
    graph: SparseMatrix, features: Callable[[], Matrix], s: Resolved, made_by: int | None = None
) -> dict[View, Tensor]:
    """`made_by` asks for what that many ranks found, as an approximate search depends on it."""
    rank = partial(_cached_ranking, made_by=made_by or ranks.count()) if s.cache else _rank
    # The topology view needs the most memory, and no scaled copy of the features.
    return {
        view: rank(view, graph, graph if view == "topology" else features(), s.k_range(view)[1], s)
        for view in dict.fromkeys(s.views)
    }


def cut(ids: Tensor, k: int, direction: str) -> SparseMatrix:
    """The unweighted graph of each node's first k, with sorted rows."""
    table = Pattern.from_table(ids[:, :k].sort().values, len(ids))
    chosen = table.select(table.indices >= 0)[0]
    return SparseMatrix.ones(chosen if direction == "from_chosen" else chosen.transposed[0])
