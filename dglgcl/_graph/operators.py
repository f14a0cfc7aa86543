"""The normalised matrices that encoders propagate with."""

import torch
from torch import Tensor

from dglgcl_kernels import Pattern, SparseMatrix, gather, inverse_sqrt


def normalized(matrix: SparseMatrix, degrees: Tensor | None = None) -> SparseMatrix:
    """D^-1/2 A D^-1/2, with gradients through D. `degrees` has one value for each column."""
    scales = inverse_sqrt(matrix.row_sums() if degrees is None else degrees)
    return matrix.mapped(lambda i, j, values: values * (gather(scales, i) * gather(scales, j)))


def mean_one(matrix: SparseMatrix) -> SparseMatrix:
    """Weights in any unit become comparable with a self-loop of weight one."""
    if not len(matrix.values) or torch.stack(torch.aminmax(matrix.values)).eq(1).all():
        return matrix
    return matrix.with_values((matrix.values / matrix.values.mean(dtype=torch.float64)).float())


def with_loops(adjacency: SparseMatrix) -> SparseMatrix:
    return mean_one(adjacency) + SparseMatrix.identity(len(adjacency), adjacency.device)


def gcn_operator(adjacency: SparseMatrix, self_weight: float = 0.0) -> SparseMatrix:
    return with_self_weight(normalized(with_loops(adjacency)), self_weight)


def mean_operator(matrix: SparseMatrix) -> SparseMatrix:
    """D^-1 A. A row of zeros stays zero."""
    scales = 1 / matrix.row_sums().clamp(min=1e-30)
    return matrix.mapped(lambda rows, _, values: values * gather(scales, rows))


def with_self_weight(operator: SparseMatrix, share: float) -> SparseMatrix:
    """(1 - share) P + share I, for a P that has every loop. A node of high degree then keeps its own features."""
    if not share:
        return operator
    return operator.mapped(lambda rows, columns, values: (1 - share) * values + share * (rows == columns).float())


def symmetric_shares(ids: Tensor) -> SparseMatrix:
    """(T + T^T) / 2, where row i of T is one at the distinct ids[i]."""
    chosen_by = Pattern.from_table(ids, len(ids)).transposed[0]
    halves = torch.full((chosen_by.num_entries,), 0.5, device=ids.device, dtype=torch.float32)
    return with_symmetry(SparseMatrix(chosen_by.transposed[0], halves) + SparseMatrix(chosen_by, halves))


def with_symmetry(matrix: SparseMatrix) -> SparseMatrix:
    """Tell the kernels that this matrix's pattern is symmetric."""
    return SparseMatrix(matrix.pattern.as_symmetric(), matrix.values)
