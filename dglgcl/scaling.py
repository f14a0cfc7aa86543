"""Bringing features to one scale, as part of a model, so that new data gets the same treatment."""

from typing import Literal

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, SparseMatrix, unit_rows

from .errors import InputError

Scaling = Literal["l2", "l1", "standard", "rms", "raw"]

_COUNTS_FROM_WIDTH = 64


def choose_scaling(features: Matrix, wanted: Scaling | None) -> Scaling:
    """Many columns that are sparse or never negative are taken for counts, whose row length means little."""
    if isinstance(features, SparseMatrix):
        if wanted == "standard":
            raise InputError("scaling='standard' would make these sparse features dense; use 'l2', 'l1' or 'raw'")
        return wanted or "l2"
    return wanted or ("l2" if features.shape[1] >= _COUNTS_FROM_WIDTH and features.min() >= 0 else "standard")


class Scaler(nn.Module):
    """`standard` centres the columns and gives them one variance, such that a row's mean square length is one.

    `rms` shrinks the columns whose root mean square is over one, and leaves one-hot columns alone.
    """

    means: Tensor
    factors: Tensor

    def __init__(self, kind: Scaling, width: int) -> None:
        super().__init__()
        self.kind = kind
        if kind == "standard":
            self.register_buffer("means", torch.zeros(width))
        if kind in ("standard", "rms"):
            self.register_buffer("factors", torch.ones(width))

    def fit(self, features: Matrix, may_be_constant: bool = False) -> None:
        if self.kind == "rms":
            self.factors = features.to_dense().square().mean(0).clamp(min=1).rsqrt()
        if self.kind == "standard":
            deviations, self.means = torch.std_mean(features.to_dense(), 0, correction=0)
            varies = deviations > 1e-6 * self.means.abs() + 1e-30
            if not (may_be_constant or varies.any()):
                raise InputError("every node has the same features; give none, and structural ones are computed")
            self.factors = torch.where(varies, 1 / deviations, 0) / varies.sum().clamp(min=1).sqrt()

    def forward(self, x: Matrix) -> Matrix:
        if self.kind == "standard":
            return (x.to_dense() - self.means).mul_(self.factors)
        if self.kind == "rms":
            return x.to_dense() * self.factors
        if self.kind != "l1":
            return unit_rows(x) if self.kind == "l2" else x
        if isinstance(x, SparseMatrix):
            sums = x.with_values(x.values.abs()).row_sums().index_select(0, x.pattern.rows)
            return x * (1 / sums.clamp(min=1e-30))
        return nn.functional.normalize(x, p=1, eps=1e-30)
