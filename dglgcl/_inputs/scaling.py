"""Bringing features to one scale, as part of a model, so that new data gets the same treatment."""

from typing import Literal

import torch
from torch import Tensor, nn

from dglgcl._utils.errors import InputError
from dglgcl_kernels import Matrix, SparseMatrix, new_floats, unit_rows

Scaling = Literal["tfidf", "standard", "max", "mean", "l2", "l1", "rms", "raw"]

_COUNTS_FROM_WIDTH = 64
_ROWS_AT_ONCE = 4096


def choose_scaling(features: Matrix, wanted: Scaling | None) -> Scaling:
    """Many columns with many zeros are taken for counts, or if sparser for words. No default depends on a unit."""
    if isinstance(features, SparseMatrix):
        if wanted == "standard":
            raise InputError("scaling='standard' would make these sparse features dense; use 'tfidf' or 'l2'")
        return wanted or "tfidf"
    features = features.to_dense()
    zeros = 1 - int(features.count_nonzero()) / max(1, features.numel())
    if wanted or features.shape[1] < _COUNTS_FROM_WIDTH or zeros < 1 / 3:
        return wanted or "standard"
    return "tfidf" if zeros > 1 / 2 else "max"


def _counts_and_sizes(features: Matrix) -> tuple[Tensor, Tensor]:
    """For each column, how many values are not zero, and the sum of their magnitudes."""
    if not isinstance(features, SparseMatrix):
        features = features.to_dense()
        counts = torch.stack([block.count_nonzero(0) for block in features.split(_ROWS_AT_ONCE)]).sum(0)
        return counts.float(), torch.linalg.vector_norm(features, 1, dim=0)
    columns = features.transpose()
    present, sizes = (columns.with_values(values) for values in ((columns.values != 0).float(), columns.values.abs()))
    return present.row_sums(), sizes.row_sums()


def _largest(features: Matrix) -> Tensor:
    """Each column's largest magnitude."""
    if not isinstance(features, SparseMatrix):
        return torch.linalg.vector_norm(features.to_dense(), torch.inf, dim=0)
    columns, sizes = features.pattern.indices.long(), features.values.abs()
    return sizes.new_zeros(features.shape[1]).scatter_reduce_(0, columns, sizes, "amax")


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance, in float64. Measured from the first row, a constant column has exactly none."""
    sums = torch.zeros(2, x.shape[1], dtype=torch.float64, device=x.device)
    for block in x.split(_ROWS_AT_ONCE):
        sums[0] += (moved := block.double().sub_(x[0])).sum(0)
        sums[1] += moved.square_().sum(0)
    first, second = sums / len(x)
    return x[0] + first, (second - first.square()).clamp(min=0)


class Scaler(nn.Module):
    """`standard` centres the columns and gives them one variance, such that a row's mean square length is one.

    `mean` divides each column by the mean magnitude of its non-zero values, which leaves one-hot columns alone.
    `tfidf` then weighs rare columns up, and brings rows to length one.
    `max` divides by the largest, so a pixel that is seldom lit stays faint.
    `rms` shrinks the columns whose root mean square is over one.
    """

    means: Tensor
    factors: Tensor

    def __init__(self, kind: Scaling, width: int) -> None:
        super().__init__()
        self.kind = kind
        if kind == "standard":
            self.register_buffer("means", torch.zeros(width))
        if kind in ("standard", "rms", "max", "mean", "tfidf"):
            self.register_buffer("factors", torch.ones(width))

    def fit(self, features: Matrix, may_be_constant: bool = False) -> None:
        if self.kind in ("mean", "tfidf"):
            counts, sizes = _counts_and_sizes(features)
            self.factors = counts / sizes.clamp(min=1e-30)
            if self.kind == "tfidf":
                self.factors *= 1 + ((1 + len(features)) / (1 + counts)).log()
        if self.kind == "max":
            largest = _largest(features)
            self.factors = torch.where(largest > 0, 1 / largest, 0)
        if self.kind == "rms":
            means, variances = _moments(features.to_dense())
            self.factors = (means.square() + variances).float().clamp(min=1).rsqrt()
        if self.kind == "standard":
            means, variances = _moments(features.to_dense())
            self.means, deviations = means.float(), variances.sqrt().float()
            varies = deviations > 1e-6 * self.means.abs() + 1e-30
            if not (may_be_constant or varies.any()):
                raise InputError("every node has the same features; give none, and structural ones are computed")
            self.factors = torch.where(varies, 1 / deviations, 0) / varies.sum().clamp(min=1).float().sqrt()

    def forward(self, x: Tensor | SparseMatrix) -> Matrix:
        if self.kind == "standard":
            x = x.to_dense()
            out = None if x.requires_grad else new_floats(*x.shape, device=x.device)
            return torch.sub(x, self.means, out=out).mul_(self.factors)
        if self.kind in ("rms", "max", "mean", "tfidf"):
            x = x * (self.factors.index_select(0, x.pattern.indices) if isinstance(x, SparseMatrix) else self.factors)
        if self.kind != "l1":
            return unit_rows(x) if self.kind in ("l2", "tfidf") else x
        if isinstance(x, SparseMatrix):
            sums = x.with_values(x.values.abs()).row_sums().index_select(0, x.pattern.rows)
            return x * (1 / sums.clamp(min=1e-30))
        return nn.functional.normalize(x, p=1, eps=1e-30)
