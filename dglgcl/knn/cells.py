"""The cells of an inverted file: k-means centroids, and each point's nearest ones."""

import torch
from torch import Tensor

from dglgcl_kernels import squared_norms

from ..randomness import Draws

_ITERATIONS = 10
_POINTS_PER_CELL = 40
_ROWS_AT_ONCE = 2**15


class FaissCells:
    def __init__(self, points: Tensor, count: int, draws: Draws) -> None:
        import faiss

        self._means = faiss.Kmeans(
            points.shape[1], count, niter=_ITERATIONS, min_points_per_centroid=1, seed=draws.seed() % 2**31
        )
        self._means.train(points[draws.subset(len(points), _POINTS_PER_CELL * count)].numpy())

    def nearest(self, points: Tensor, count: int) -> Tensor:
        return torch.from_numpy(self._means.index.search(points.numpy(), count)[1])


class DeviceCells:
    """Lloyd's iterations in torch, because FAISS's k-means keeps its points on the host."""

    def __init__(self, points: Tensor, count: int, draws: Draws) -> None:
        sample = points[draws.subset(len(points), _POINTS_PER_CELL * count).to(points.device)]
        self.centroids, ones = sample[:count].clone(), sample.new_ones(len(sample), 1)
        for _ in range(_ITERATIONS):
            cell = self.nearest(sample, 1)[:, 0]
            sums = torch.zeros_like(self.centroids).index_add_(0, cell, sample)
            sizes = ones.new_zeros(count, 1).index_add_(0, cell, ones)
            self.centroids = torch.where(sizes > 0, sums / sizes, self.centroids)

    def nearest(self, points: Tensor, count: int) -> Tensor:
        bias = -0.5 * squared_norms(self.centroids)
        pieces = points.split(_ROWS_AT_ONCE)
        return torch.cat([torch.addmm(bias, rows, self.centroids.T).topk(count).indices for rows in pieces])
