"""Inner products in float32 cannot rank neighbours that are far closer to a row than the origin is."""

import torch
from torch import Tensor

from dglgcl._graph import to_host
from dglgcl_kernels import Matrix, TopK, squared_norms

from .space import Space

_RESOLVED_SHARE = 1e-4  # Of a row's squared length. Rounding moves a squared distance this small by about 0.3%.


def unresolved_rows(space: Space, found: TopK) -> Tensor:
    lengths, last = squared_norms(space.vectors), found.scores[:, -1]
    squared_distances = 2 - 2 * last if space.bias is None else lengths - 2 * last
    return (squared_distances < _RESOLVED_SHARE * lengths).nonzero()[:, 0]


def search_precisely(vectors: Matrix, rows: Tensor, k: int) -> Tensor:
    """The Euclidean neighbours of `rows` in float64, on the host; by a tree where there are few columns."""
    from sklearn.neighbors import NearestNeighbors

    table, asking = to_host(vectors), rows.cpu()  # scikit-learn widens float32 to float64, a piece at a time.
    index = NearestNeighbors(n_neighbors=k + 1, n_jobs=torch.get_num_threads()).fit(table)
    ids = torch.from_numpy(index.kneighbors(table[asking.numpy()], return_distance=False))
    self_last = (ids == asking[:, None]).int().argsort(dim=1, stable=True)
    return ids.gather(1, self_last[:, :k]).int().to(rows.device)
