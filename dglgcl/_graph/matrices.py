"""The kernels' matrices as SciPy's and back, and their digests."""

import hashlib
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Pattern, SparseMatrix, offset_type, row_range

_ROWS_AT_ONCE = 2**16


def from_scipy(matrix: Any) -> SparseMatrix:
    rows = sp.csr_array(matrix, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    indptr = torch.from_numpy(rows.indptr).to(offset_type(rows.nnz))
    pattern = Pattern(indptr, torch.from_numpy(rows.indices).int(), rows.shape[1])
    return SparseMatrix(pattern, torch.from_numpy(rows.data))


def to_scipy(matrix: SparseMatrix) -> sp.csr_matrix:
    arrays = tuple(
        t.numpy(force=True) for t in (matrix.values.contiguous(), matrix.pattern.indices, matrix.pattern.indptr)
    )
    return sp.csr_matrix(arrays, shape=matrix.shape)


def to_host(matrix: Matrix) -> Any:
    """In the form that scikit-learn takes."""
    return to_scipy(matrix) if isinstance(matrix, SparseMatrix) else matrix.to_dense().numpy(force=True)


def fingerprint(*matrices: Matrix | None) -> Tensor:
    digest = hashlib.sha256()
    for matrix in matrices:
        if matrix is not None:
            digest.update(repr(tuple(matrix.shape)).encode())
            layout = [matrix.pattern.indptr, matrix.pattern.indices] if isinstance(matrix, SparseMatrix) else []
            for array in [*layout, matrix.values if isinstance(matrix, SparseMatrix) else matrix]:
                for start in range(0, len(array), _ROWS_AT_ONCE):
                    piece = row_range(array, start, start + _ROWS_AT_ONCE).to_dense()
                    digest.update(piece.contiguous().cpu().numpy().data)
    return torch.tensor(list(digest.digest()), dtype=torch.uint8)
