"""The kernels' matrices as SciPy's and back, and their digests."""

import hashlib
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl._utils.devices import stored_values
from dglgcl._utils.errors import InputError
from dglgcl_kernels import MAX_ENTRIES, Matrix, Pattern, SparseMatrix


def from_scipy(matrix: Any) -> SparseMatrix:
    rows = sp.csr_array(matrix, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if rows.nnz > MAX_ENTRIES:
        raise InputError(f"{rows.nnz:,} non-zero values are more than the limit of {MAX_ENTRIES:,}")
    pattern = Pattern(torch.from_numpy(rows.indptr).int(), torch.from_numpy(rows.indices).int(), rows.shape[1])
    return SparseMatrix(pattern, torch.from_numpy(rows.data))


def to_scipy(matrix: SparseMatrix) -> sp.csr_matrix:
    arrays = tuple(t.numpy(force=True) for t in (matrix.values, matrix.pattern.indices, matrix.pattern.indptr))
    return sp.csr_matrix(arrays, shape=matrix.shape)


def to_host(matrix: Matrix) -> Any:
    """In the form that scikit-learn takes."""
    return to_scipy(matrix) if isinstance(matrix, SparseMatrix) else matrix.numpy(force=True)


def fingerprint(*matrices: Matrix | None) -> Tensor:
    digest = hashlib.sha256()
    for matrix in matrices:
        if matrix is not None:
            digest.update(repr(tuple(matrix.shape)).encode())
            layout = [matrix.pattern.indptr, matrix.pattern.indices] if isinstance(matrix, SparseMatrix) else []
            for tensor in [*layout, stored_values(matrix)]:
                digest.update(tensor.cpu().numpy().data)
    return torch.tensor(list(digest.digest()), dtype=torch.uint8)
