"""The cells of an inverted file: k-means centroids, and each point's nearest ones."""

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, SparseMatrix, best_columns, linear, rounding_factors, spmm, squared_norms

_ITERATIONS = 10
_POINTS_PER_CELL = 40
_SCORES_AT_ONCE = 2**21


def _scores(centroids: Tensor, points: Tensor) -> Tensor:
    """By our products, which on the CPU are several times as fast as those that FAISS brings."""
    return linear(points, centroids.T, -0.5 * squared_norms(centroids))


def nearest_cells(centroids: Tensor, points: Tensor, count: int) -> Tensor:
    pieces = points.split((_SCORES_AT_ONCE if points.is_cpu else 64 * _SCORES_AT_ONCE) // len(centroids) + 1)
    return torch.cat([best_columns(_scores(centroids, rows), count) for rows in pieces])


class Cells:
    def __init__(self, points: Tensor, count: int, draws: Draws) -> None:
        sample = points[draws.subset(len(points), _POINTS_PER_CELL * count).to(points.device)]
        self.centroids = k_means(sample, sample[:count], _ITERATIONS)

    def scores(self, points: Tensor) -> Tensor:
        return _scores(self.centroids, points)

    @rounding_factors()  # A cell that is all but the nearest does as well, and the recall is checked.
    def nearest(self, points: Tensor, count: int) -> Tensor:
        return nearest_cells(self.centroids, points, count)


def k_means(sample: Tensor, centroids: Tensor, iterations: int) -> Tensor:
    """Lloyd's iterations. FAISS's k-means keeps its points on the host, and brings a second OpenMP."""
    rows = torch.arange(len(sample), device=sample.device)
    for _ in range(iterations):
        cells = nearest_cells(centroids, sample, 1)[:, 0]
        members = SparseMatrix.ones(Pattern.from_pairs(cells, rows, (len(centroids), len(sample)))[0])
        sizes = members.pattern.indptr.diff()[:, None]
        centroids = torch.where(sizes > 0, spmm(members, sample) / sizes, centroids)
    return centroids
