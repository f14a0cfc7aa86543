"""What a trained model has to beat."""

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import Matrix, SparseMatrix, spmm, unit_rows

from ..features import to_host
from ..graphs import gcn_operator, normalized, symmetric_shares
from ..knn import nearest_neighbors
from ..knn.search import Metric
from ..scaling import Scaler

_SVD_WIDTH = 512


def plain_graph(given: SparseMatrix | None, features: Matrix, k: int, metric: Metric = "cosine") -> SparseMatrix:
    """A GCN's usual operator on the given graph or, without one, on the unweighted kNN graph."""
    if given is not None:
        return gcn_operator(given)
    shares = symmetric_shares(nearest_neighbors(features, k, metric).ids)
    return normalized(shares + SparseMatrix.identity(len(shares), shares.device))


def raw_feature_embeddings(features: Matrix) -> Tensor:
    """Standardised. A constant column lets their magnitude survive the probe's scaling of rows."""
    scaler = Scaler("standard", features.shape[1])
    scaler.fit(features, may_be_constant=True)
    return torch.nn.functional.pad(scaler(features), (0, 1), value=2)


def training_free_embeddings(operator: SparseMatrix, features: Matrix) -> Tensor:
    """Rows scaled to length one, reduced to 512 dimensions by SVD, and propagated twice."""
    x = unit_rows(features)
    if min(x.shape) > _SVD_WIDTH:
        from sklearn.decomposition import TruncatedSVD

        reduced = TruncatedSVD(_SVD_WIDTH, n_iter=3, random_state=0).fit_transform(to_host(x))
        x = torch.from_numpy(np.ascontiguousarray(reduced, np.float32)).to(x.device)
    return spmm(operator, spmm(operator, x.to_dense()))
