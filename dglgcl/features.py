"""Checking users' features, and choosing their dense or sparse form."""

import hashlib
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl_kernels import MAX_ENTRIES, Matrix, Pattern, SparseMatrix

from .errors import InputError
from .limits import require_memory

_SPARSE_BELOW = 0.1
_SPARSE_FROM_WIDTH = 64
_LARGEST_VALUE = 1e15  # Squared norms must fit float32.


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


def stored_values(matrix: Matrix) -> Tensor:
    return matrix.values if isinstance(matrix, SparseMatrix) else matrix


def _as_given(features: Any) -> Matrix:
    if isinstance(features, SparseMatrix):
        return features
    if features is None:
        raise InputError("features are needed: a matrix with a row for each node")
    shape = tuple(np.shape(features))
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"features must be a matrix with a row for each node, not of shape {shape}")
    if isinstance(features, Tensor):
        tensor = features.detach()
        if tensor.layout == torch.strided:
            return (tensor.clone() if tensor.is_inference() else tensor).float().contiguous()
        pairs = tensor.cpu().to_sparse_coo().coalesce()
        return from_scipy(sp.coo_array((pairs.values().float().numpy(), pairs.indices().numpy()), shape=shape))
    if sp.issparse(features):
        return from_scipy(features)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # Nothing writes to it.
            return torch.from_numpy(np.require(features, np.float32, ["C_CONTIGUOUS", "ENSUREARRAY"]))
    except (TypeError, ValueError) as error:
        raise InputError(f"features must be numbers: {error}") from error


def _check_values(matrix: Matrix) -> None:
    values = stored_values(matrix)
    if values.numel() == 0 or all(abs(extreme) <= _LARGEST_VALUE for extreme in torch.aminmax(values)):
        return
    at = int((~(values.view(-1).abs() <= _LARGEST_VALUE)).nonzero()[0])
    if isinstance(matrix, SparseMatrix):
        row, column = int(matrix.pattern.rows[at]), int(matrix.pattern.indices[at])
    else:
        row, column = divmod(at, matrix.shape[1])
    value = values.view(-1)[at]
    cause = "NaN" if value.isnan() else "an infinite value" if value.isinf() else f"a value over {_LARGEST_VALUE:g}"
    raise InputError(f"features hold {cause}, first in row {row}, column {column}")


def check_features(features: Any) -> Matrix:
    """Finite float32 features, sparse if mostly zero, whichever form they came in. The input is never changed."""
    matrix = _as_given(features)
    _check_values(matrix)
    size, width = matrix.shape
    sparse = width >= _SPARSE_FROM_WIDTH and torch.count_nonzero(stored_values(matrix)) < _SPARSE_BELOW * size * width
    if isinstance(matrix, SparseMatrix):
        require_memory(0 if sparse else 4 * size * width, f"{size:,} x {width} features", "check their shape")
        return matrix if sparse else matrix.to_dense()
    if not sparse:
        return matrix
    rows, columns = matrix.nonzero(as_tuple=True)
    return SparseMatrix(Pattern.from_pairs(rows, columns, (size, width))[0], matrix[rows, columns])


def fingerprint(*matrices: Matrix | None) -> Tensor:
    digest = hashlib.sha256()
    for matrix in matrices:
        if matrix is not None:
            digest.update(repr(tuple(matrix.shape)).encode())
            layout = [matrix.pattern.indptr, matrix.pattern.indices] if isinstance(matrix, SparseMatrix) else []
            for tensor in [*layout, stored_values(matrix)]:
                digest.update(tensor.cpu().numpy().data)
    return torch.tensor(list(digest.digest()), dtype=torch.uint8)
