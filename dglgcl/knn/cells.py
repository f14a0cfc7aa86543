"""The cells of an inverted file: k-means centroids, and each point's nearest ones."""

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import best_columns, linear, squared_norms

_ITERATIONS = 10
_POINTS_PER_CELL = 40
_SCORES_AT_ONCE = 2**21


def _scores(centroids: Tensor, points: Tensor) -> Tensor:
    """By torch's products, which on the CPU are several times as fast as those that FAISS brings."""
    return linear(points, centroids.T, -0.5 * squared_norms(centroids))


def _nearest(centroids: Tensor, points: Tensor, count: int) -> Tensor:
    pieces = points.split((_SCORES_AT_ONCE if points.is_cpu else 64 * _SCORES_AT_ONCE) // len(centroids) + 1)
    return torch.cat([best_columns(_scores(centroids, rows), count) for rows in pieces])


class Cells:
    def __init__(self, points: Tensor, count: int, draws: Draws) -> None:
        sample = points[draws.subset(len(points), _POINTS_PER_CELL * count).to(points.device)]
        self.centroids = _means(sample, count)

    def scores(self, points: Tensor) -> Tensor:
        return _scores(self.centroids, points)

    def nearest(self, points: Tensor, count: int) -> Tensor:
        return _nearest(self.centroids, points, count)


def _means(sample: Tensor, count: int) -> Tensor:
    """Lloyd's iterations in torch. FAISS's k-means keeps its points on the host, and brings a second OpenMP."""
    centroids, ones = sample[:count].clone(), sample.new_ones(len(sample), 1)
    for _ in range(_ITERATIONS):
        cell = _nearest(centroids, sample, 1)[:, 0]
        sums = torch.zeros_like(centroids).index_add_(0, cell, sample)
        sizes = ones.new_zeros(count, 1).index_add_(0, cell, ones)
        centroids = torch.where(sizes > 0, sums / sizes, centroids)
    return centroids
