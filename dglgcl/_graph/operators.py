"""The normalised matrices that encoders propagate with."""

import torch
from torch import Tensor

from dglgcl_kernels import Pattern, SparseMatrix, inverse_sqrt, new_floats, sparing


def normalized(matrix: SparseMatrix, degrees: Tensor | None = None) -> SparseMatrix:
    """D^-1/2 A D^-1/2, with gradients through D. `degrees` has one value for each column."""
    scales = inverse_sqrt(matrix.row_sums() if degrees is None else degrees)
    return sparing(matrix).scaled(scales, scales)


def is_unweighted(matrix: SparseMatrix) -> bool:
    values = matrix.values if matrix.values.stride(0) else matrix.values[:1]
    return not len(values) or bool(torch.stack(torch.aminmax(values)).eq(1).all())


def mean_one(matrix: SparseMatrix) -> SparseMatrix:
    """Weights in any unit become comparable with a self-loop of weight one."""
    if is_unweighted(matrix):
        return matrix
    values = matrix.values
    mean = sum(part.sum(dtype=torch.float64) for part in values.split(2**24)) / len(values)
    return matrix.with_values(torch.div(values, mean, out=new_floats(len(values), device=matrix.device)))


def with_loops(adjacency: SparseMatrix) -> SparseMatrix:
    return sparing(mean_one(adjacency)).with_loops()


def gcn_operator(adjacency: SparseMatrix, self_weight: float = 0.0) -> SparseMatrix:
    return with_self_weight(normalized(with_loops(adjacency)), self_weight)


def mean_operator(matrix: SparseMatrix) -> SparseMatrix:
    """D^-1 A. A row of zeros stays zero."""
    return sparing(matrix).scaled(1 / matrix.row_sums().clamp(min=1e-30))


def with_self_weight(operator: SparseMatrix, share: float) -> SparseMatrix:
    """(1 - share) P + share I, for a P that has every loop. A node of high degree then keeps its own features."""
    return sparing(operator).with_self_weight(share) if share else operator


def symmetric_shares(ids: Tensor) -> SparseMatrix:
    """(T + T^T) / 2, where row i of T is one at the distinct ids[i]."""
    chosen_by = Pattern.from_table(ids, len(ids)).transposed[0]
    halves = torch.full((1,), 0.5, device=ids.device, dtype=torch.float32).expand(chosen_by.num_entries)
    return with_symmetry(SparseMatrix(chosen_by.transposed[0], halves) + SparseMatrix(chosen_by, halves))


def with_symmetry(matrix: SparseMatrix) -> SparseMatrix:
    """Tell the kernels that this matrix's pattern is symmetric."""
    return SparseMatrix(matrix.pattern.as_symmetric(), matrix.values)
