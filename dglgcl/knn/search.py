"""The global search: exact or approximate by size, once for each distinct row."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import torch
from torch import Tensor

from dglgcl._graph import normalized, symmetric_shares
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import (
    Matrix,
    Pattern,
    SparseMatrix,
    by_blocks,
    group_equal_rows,
    lazily,
    spread_neighbors,
    squared_norms,
    take_rows,
    unit_rows,
)

from .inverted_file import search_cells
from .precision import search_precisely, unresolved_rows
from .space import Space

Metric = Literal["cosine", "euclidean"]

EXACT_UP_TO = 30_000
EXACT_ON_A_GPU_UP_TO = 300_000
_CENTRING_SAMPLE = 4096
_NEARLY_PARALLEL = 0.999
_COSINE_GRID = 2.0**14  # Unit rows this close have a cosine that float32 cannot tell from one.


@dataclass(frozen=True)
class Neighbors:
    ids: Tensor
    """(n, k), the nearest first."""
    recall: float
    """Measured on a sample of the rows; 1 for an exact search."""


def check_k(k: int, num_nodes: int) -> None:
    if not isinstance(k, Integral) or not 1 <= k < num_nodes:
        raise InputError(f"k must be a whole number from 1 to {num_nodes - 1} for {num_nodes} nodes, not {k!r}")


def _space(vectors: Matrix, metric: Metric, seed: int, runtime: Runtime) -> Space:
    """Far from the origin, differences would be rounded away, so dense rows are centred.

    Unit rows rank alike by cosine and by distance, and need that only if they nearly all point one way.
    """
    by_distance = metric == "euclidean"
    if isinstance(vectors, Tensor):
        sample = vectors[:: 1 + len(vectors) // _CENTRING_SAMPLE]
        if by_distance := by_distance or bool(sample.mean(0).norm() > _NEARLY_PARALLEL):
            centre = sample.sort(0).values[len(sample) // 2]
            vectors = runtime.stored(lazily(vectors, lambda rows: rows - centre))
    return Space(vectors, -0.5 * squared_norms(vectors) if by_distance else None, seed, runtime)


def _search_distinct(
    vectors: Matrix, k: int, metric: Metric, exact: bool | None, draws: Draws, hints: Tensor | None, runtime: Runtime
) -> tuple[Tensor, float]:
    space = _space(vectors, metric, draws.seed(), runtime)
    dense_on_gpu = isinstance(vectors, Tensor) and not vectors.is_cpu
    if exact or (exact is None and len(vectors) <= (EXACT_ON_A_GPU_UP_TO if dense_on_gpu else EXACT_UP_TO)):
        found, recall = space.search_exactly(k), 1.0
    else:
        found, recall = search_cells(space, k, draws, hints)
    if len(rows := space.own(unresolved_rows(space, found))):
        runtime.record_search("scikit-learn, float64")
        found.ids[rows] = search_precisely(vectors, rows, k)
    return space.from_all_ranks(found.ids), recall


def _among_groups(hints: Tensor, groups: Pattern, firsts: Tensor) -> Tensor:
    group_of = groups.transposed[0].indices
    return by_blocks(len(firsts), lambda rows: [group_of[hints[firsts[rows]]]])[0]


@torch.no_grad()
def nearest_neighbors(
    vectors: Matrix,
    k: int,
    metric: Metric = "cosine",
    exact: bool | None = None,
    seed: int = 0,
    hints: Tensor | None = None,
    runtime: Runtime = PLAIN,
) -> Neighbors:
    """Each row's k nearest other rows. Equal rows choose each other in a ring, so none becomes a hub.

    `hints` has likely neighbours of each row. On the CPU, an approximate search then needs fewer probes.
    """
    draws = Draws(seed, "neighbors")
    if metric == "cosine":
        vectors = lazily(vectors, unit_rows)
    vectors = runtime.stored(vectors)
    groups = group_equal_rows(vectors, _COSINE_GRID if metric == "cosine" else 0, draws.seed())
    near_groups, recall = torch.empty(1, 0, dtype=torch.int32, device=vectors.device), 1.0
    if groups.num_rows > 1:
        firsts = groups.indices[groups.indptr[:-1]]
        vectors = take_rows(vectors, firsts)
        hints = _among_groups(hints, groups, firsts) if hints is not None and hints.is_cpu else None
        near_groups, recall = _search_distinct(vectors, min(k, len(vectors) - 1), metric, exact, draws, hints, runtime)
        if near_groups.min() < 0:
            raise InputError("some rows have no finite distance to the others: the vectors overflow or hold NaN")
    return Neighbors(spread_neighbors(groups, near_groups, k, draws.seed()), recall)


def knn_operator(features: Matrix, k: int, metric: Metric = "cosine", runtime: Runtime = PLAIN) -> SparseMatrix:
    """A GCN's usual operator on the unweighted kNN graph."""
    shares = symmetric_shares(nearest_neighbors(features, k, metric, runtime=runtime).ids)
    return normalized(shares + SparseMatrix.identity(len(shares), shares.device))
