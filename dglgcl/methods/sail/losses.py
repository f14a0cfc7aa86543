"""SAIL's three terms. The rows of `h` are the seeds, which are also the first rows of `f`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from dglgcl_kernels import Pattern, SparseMatrix, pair_scores, sddmm, spmm


def edge_loss(
    h: Tensor, f: Tensor, edges: SparseMatrix, negatives: Tensor, found: Tensor, temperature: float
) -> Tensor:
    """The weighted mean of -log sigmoid(<h_i, f_j> - <h_i, f_k>), over edges (i, j) and each one's row of k."""
    pairs, per_edge = edges.pattern, 1 + negatives.shape[1]
    columns = torch.cat([pairs.indices[:, None], negatives], 1).view(-1)
    scores = pair_scores(Pattern(pairs.indptr * per_edge, columns, len(f)), h, f).view(-1, per_edge) / temperature
    weights = edges.values[:, None] * found
    return (weights * softplus(scores[:, 1:] - scores[:, :1])).sum() / weights.sum().clamp(min=1e-20)


def intra_loss(h: Tensor, f: Tensor, sets: Tensor, temperature: float) -> Tensor:
    """The cross-entropy of softmax <f_i, f_j> against softmax <h_i, f_j>, over the j in row i of `sets`."""
    pairs = Pattern.from_table(sets, len(f))
    target = (pair_scores(pairs, h.detach(), f.detach()).view(sets.shape) / temperature).softmax(1)
    return -(target * (sddmm(pairs, f).view(sets.shape) / temperature).log_softmax(1)).sum(1).mean()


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


def distillation(teacher: Tensor, z: Tensor, z_around: Tensor, means: SparseMatrix, alpha: float) -> Tensor:
    """The mean square of z_i - mu_i, where the fixed mu_i mixes teacher_i with the mean of z over i's neighbours."""
    with torch.no_grad():
        teachers_share = 1 - alpha * means.row_sums()  # An isolated node's target is the teacher's row alone.
        target = spmm(means * alpha, z_around).addcmul_(teacher, teachers_share[:, None])
    return _MeanSquare.apply(z, target)
