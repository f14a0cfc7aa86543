"""A node's own vector: its features in their main directions, centred and of about length one."""

import torch
from torch import Tensor, nn

from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, SparseMatrix, matmul, row_range, squared_norms, take_rows

OWN_WIDTH = 128
_SPARE_AXES, _ITERATIONS = 32, 5
_SMALLEST_VARIANCE = 1e-7  # Of the largest. Below it is rounding.


def main_axes(moments: Tensor, count: int) -> Tensor:
    """At most `count` eigenvectors, as float64 columns on the host."""
    # Where most are dropped anyway, float32 finds the rest, in a quarter of the time.
    rough = len(moments) > max(1024, 2 * count)
    variances, axes = torch.linalg.eigh(moments.cpu().float() if rough else moments.cpu().double())
    return axes[:, variances > _SMALLEST_VARIANCE * (10 if rough else 1) * variances[-1]][:, -count:].double()


def mixed(axes: Tensor, width: int, draws: Draws) -> Tensor:
    """A map onto `width` columns that keeps the distances along these orthonormal axes, and drops the rest.

    It depends on their span alone, not on the signs and order that a solver chose. All columns vary about as much.
    """
    left, _, right = torch.linalg.svd(axes.T @ draws.normal(len(axes), width).to(axes.dtype), full_matrices=False)
    return (axes @ (left @ right)).float()


class RowNormalizer(nn.Module):
    """Centres rows and brings them to about length one. The fewer the columns, the more of a row's length stays."""

    mean: Tensor
    floor: Tensor

    def __init__(self, width: int, keeps_zeros: bool = False) -> None:
        """With `keeps_zeros`, a row of zeros is one that is not there."""
        super().__init__()
        self.keeps_zeros = keeps_zeros
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("floor", torch.ones(()))

    def fit(self, rows: Tensor) -> None:
        if self.keeps_zeros and (present := squared_norms(rows) > 0).any():
            rows = rows[present]
        self.mean = rows.mean(0)
        squares = squared_norms(rows - self.mean).cpu()
        varies = squares.mean() > 1e-10 * float(squared_norms(rows).mean())  # Rounding must not grow into a signal.
        floor = 2 / rows.shape[1] * max(float(squares.median()), 1e-6 * float(squares.mean()))
        self.floor.fill_(floor if varies else torch.inf)

    def forward(self, rows: Tensor) -> Tensor:
        centred = rows - self.mean
        factors = squared_norms(centred).add_(self.floor).rsqrt_()
        return centred.mul_((factors * (squared_norms(rows) > 0) if self.keeps_zeros else factors)[:, None])


class Basis(nn.Module):
    """Features of up to 128 columns are kept whole."""

    axes: Tensor | None

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = min(inputs, OWN_WIDTH)
        self.register_buffer("axes", torch.zeros(inputs, self.width) if inputs > self.width else None)
        self.normalizer = RowNormalizer(self.width)

    def fit(self, x: Matrix, sample: Tensor, draws: Draws) -> None:
        some = take_rows(x, sample)
        if self.axes is not None:  # A sample of sparse rows would miss the rare columns.
            subspace = leading_subspace(x if isinstance(x, SparseMatrix) else some, OWN_WIDTH, draws)
            self.axes = mixed(subspace, self.width, draws).to(x.device)
        self.normalizer.fit(self._reduced(some))

    def _reduced(self, x: Matrix) -> Tensor:
        return x.to_dense() if self.axes is None else matmul(x, self.axes)

    def forward(self, x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        def compute(start: int, stop: int) -> Tensor:
            return self.normalizer(self._reduced(row_range(x, start, stop)))

        return runtime.by_rows(x.device, len(x), self.width, compute)


def leading_subspace(x: Matrix, count: int, draws: Draws) -> Tensor:
    """The first right singular vectors, the strongest last, by subspace iteration."""
    transposed = x.transpose() if isinstance(x, SparseMatrix) else x.to_dense().T
    images = draws.normal(x.shape[1], min(x.shape[1], count + _SPARE_AXES)).to(x.device)
    for _ in range(_ITERATIONS):
        axes = torch.linalg.qr(images).Q.contiguous()
        images = matmul(transposed, matmul(x, axes))
    return axes.cpu() @ main_axes(axes.T @ images, count).float()
