"""Checking users' features, and choosing their dense or sparse form."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import fingerprint, from_scipy, to_host
from dglgcl._utils.budget import noted, take_in
from dglgcl._utils.devices import CPU, stored_values
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import require_memory
from dglgcl_kernels import Matrix, Pattern, SparseMatrix

_SPARSE_BELOW = 0.1
_SPARSE_FROM_WIDTH = 64
_LARGEST_VALUE = 1e15  # Squared norms must fit float32.


def _as_given(features: Any) -> Tensor | SparseMatrix:
    if isinstance(features, SparseMatrix):
        return features
    if features is None:
        raise InputError("features are needed: a matrix with a row for each node")
    if isinstance(features, Mapping):
        raise InputError("features by type need a heterograph; give others one table, with ids like 'user:3' as index")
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


def check_features(features: Any) -> Tensor | SparseMatrix:
    """Finite float32 features, sparse if mostly zero, whichever form they came in. The input is never changed."""
    matrix = _as_given(noted(features))
    if matrix.device == CPU:
        take_in(stored_values(matrix).numpy())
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


def is_table(value: Any) -> bool:
    """Whether this is surely rows of features. A square matrix could be a graph, and a narrow one its edges."""
    shape: Any = getattr(value, "shape", ())
    return len(shape) == 2 and shape[0] != shape[1] and min(shape) > 3


def stacked(first: Matrix, second: Matrix) -> tuple[Any, NDArray[Any] | None]:
    """The fitted rows followed by the new ones, unless those are the same; and where the new ones are."""
    if first.shape[1] != second.shape[1]:
        raise InputError(f"features have {second.shape[1]} columns; the model takes {first.shape[1]}")
    if torch.equal(fingerprint(first), fingerprint(second)):
        return first, None
    parts = to_host(first), to_host(second)
    joined = sp.vstack(list(map(sp.csr_array, parts))) if any(map(sp.issparse, parts)) else np.concatenate(parts)
    return joined, len(first) + np.arange(len(second))
