"""The two sparse products in each library, and their gradients.

The gradient of each is made of the two, on a transpose that is kept. The libraries' own backward passes transpose
again, or scatter a message for each edge.
"""

import warnings
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor

from .csr import Csr, Features, Layout


def _tensor(layout: Layout, values: Tensor) -> Tensor:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # torch calls its CSR tensors a beta feature.
        return torch.sparse_csr_tensor(layout.starts, layout.columns, values, layout.shape, check_invariants=False)


class Backend:
    """Plain torch."""

    def product(self, layout: Layout, values: Tensor, x: Tensor) -> Tensor:
        """`embedding_bag` is a CSR product, and on a CPU a quicker one than `torch.sparse.mm`."""
        return F.embedding_bag(
            layout.columns, x, layout.starts, mode="sum", per_sample_weights=values, include_last_offset=True
        )

    def dots(self, layout: Layout, by_row: Tensor, by_column: Tensor) -> Tensor:
        pairs = _tensor(layout, by_row.new_zeros(len(layout.columns)))
        return torch.sparse.sampled_addmm(pairs, by_row, by_column.T, beta=0, out=pairs).values()

    def aggregate(self, matrix: Csr, x: Tensor) -> Tensor:
        return _Aggregate.apply(self, matrix, matrix.values, x)

    def scores(self, layout: Layout, by_row: Tensor, by_column: Tensor) -> Tensor:
        return _Scores.apply(self, layout, by_row, by_column)


class Pyg(Backend):
    """It has no pair scores but those of gathered rows, so it takes torch's."""

    def product(self, layout: Layout, values: Tensor, x: Tensor) -> Tensor:
        from torch_geometric.utils import spmm

        return spmm(_tensor(layout, values), x)


class Dgl(Backend):
    def _block(self, layout: Layout) -> dgl.DGLGraph:
        if "block" not in layout.native:
            arrays = layout.starts, layout.columns, layout.columns[:0]
            layout.native["block"] = dgl.create_block(("csc", arrays), *layout.shape[::-1])
        return layout.native["block"]

    def product(self, layout: Layout, values: Tensor, x: Tensor) -> Tensor:
        return dgl.ops.u_mul_e_sum(self._block(layout), x, values)

    def dots(self, layout: Layout, by_row: Tensor, by_column: Tensor) -> Tensor:
        return dgl.ops.u_dot_v(self._block(layout), by_column, by_row).squeeze(1)


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: Backend, matrix: Csr, values: Tensor, x: Tensor) -> Tensor:
        ctx.backend, ctx.matrix, x = backend, matrix, x.detach().contiguous()
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None)
        return backend.product(matrix.layout, values.detach().contiguous(), x).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        backend, matrix, gradient, for_values, for_x = ctx.backend, ctx.matrix, gradient.contiguous(), None, None
        if ctx.needs_input_grad[2]:
            for_values = backend.dots(matrix.layout, gradient, *ctx.saved_tensors)
        if ctx.needs_input_grad[3]:
            for_x = backend.product(matrix.transposed.layout, matrix.transposed.values, gradient)
        return None, None, for_values, for_x


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: Backend, layout: Layout, by_row: Tensor, by_column: Tensor) -> Tensor:
        ctx.backend, ctx.layout = backend, layout
        ctx.save_for_backward(*(ends := (by_row.detach().contiguous(), by_column.detach().contiguous())))
        return backend.dots(layout, *ends).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (by_row, by_column), matrix = ctx.saved_tensors, Csr(ctx.layout, gradient.contiguous())
        for_rows = ctx.backend.product(matrix.layout, matrix.values, by_column)
        return None, None, for_rows, ctx.backend.product(matrix.transposed.layout, matrix.transposed.values, by_row)


def times(x: Features, weight: Tensor) -> Tensor:
    """Sparse features are no graph, so every library leaves them to torch."""
    return x @ weight if isinstance(x, Tensor) else Backend().aggregate(x, weight)
