"""SAIL's three terms. `across` scores psi(h_i, f_j), and `within` psi(f_i, f_j)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from dglgcl_kernels import Pattern, SparseMatrix

from .projected import Psi


def edge_loss(across: Psi, edges: SparseMatrix, negatives: Tensor, found: Tensor, temperature: float) -> Tensor:
    """The weighted mean of -log sigmoid(psi(h_i, f_j) - psi(h_i, f_k)), over edges (i, j) and each one's row of k."""
    pairs, per_edge = edges.pattern, 1 + negatives.shape[1]
    columns = torch.cat([pairs.indices[:, None], negatives], 1).view(-1)
    scores = across(Pattern(pairs.indptr * per_edge, columns, pairs.num_columns)).view(-1, per_edge) / temperature
    weights = edges.values[:, None] * found
    return (weights * softplus(scores[:, 1:] - scores[:, :1])).sum() / weights.sum().clamp(min=1e-20)


def intra_loss(across: Psi, within: Psi, sets: Pattern, temperature: float) -> Tensor:
    """The cross-entropy of softmax psi(f_i, f_j) against the fixed softmax psi(h_i, f_j), over the j in row i."""
    with torch.no_grad():
        target = (across(sets).view(sets.num_rows, -1) / temperature).softmax(1)
    return -(target * (within(sets).view_as(target) / temperature).log_softmax(1)).sum(1).mean()


class _MeanSquare(torch.autograd.Function):
    """`mse_loss` against a fixed target, which it overwrites. That spares four arrays of the embeddings' size."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, target: Tensor) -> Tensor:
        ctx.errors = torch.sub(z, target, out=target)
        return torch.linalg.vector_norm(target, dim=1).square().sum() / z.numel()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        errors, ctx.errors = ctx.errors, None
        return errors.mul_(gradient * 2 / errors.numel()), None


def distillation(
    teacher: Tensor, z: Tensor, aggregate: Callable[[SparseMatrix], Tensor], means: SparseMatrix, alpha: float
) -> Tensor:
    """The mean square of z_i - mu_i, where the fixed mu_i mixes teacher_i with the mean of z over i's neighbours."""
    with torch.no_grad():
        teachers_share = 1 - alpha * means.row_sums()  # An isolated node's target is the teacher's row alone.
        target = aggregate(means * alpha).addcmul_(teacher, teachers_share[:, None])
    return _MeanSquare.apply(z, target)
