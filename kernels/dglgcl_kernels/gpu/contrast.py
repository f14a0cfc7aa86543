"""The contrastive loss with no logit ever stored. Each view in turn is the rows, and the other the columns."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .launch import (
    block_range,
    inner_products,
    launch,
    load_rows,
    store_rows,
    tile_of_block,
    tile_width,
    tiles_of_blocks,
)

_ROWS = 64


@triton.jit(do_not_specialize=["size", "blocks"])
def _sweep(
    views: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    size: tl.tensor,
    blocks: tl.tensor,
    WITH_POSITIVE: tl.constexpr,
    GRADIENT: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The row sums of exp(logits) or, given each sum's weight, the other view's rows mixed by those terms."""
    block, rows, live = tile_of_block(size, blocks, ROWS)
    start, stop = block_range(size, block, blocks)
    own, other = tl.program_id(1) * size, (1 - tl.program_id(1)) * size
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    sums, mixed = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(start, stop, ROWS):
        keys = first + tl.arange(0, ROWS)
        held = keys < stop
        terms = tl.exp(scale * inner_products(views, own + rows, live, other + keys, held, WIDTH, DEPTH))
        terms = tl.where(held[None, :], terms, 0.0)
        if not WITH_POSITIVE:
            terms = tl.where(rows[:, None] == keys[None, :], 0.0, terms)
        if GRADIENT:
            terms *= tl.load(weights + own + rows, live, 0.0)[:, None] + tl.load(weights + other + keys, held, 0.0)
            offered = load_rows(views, other + keys, held, columns, WIDTH)
            mixed = tl.dot(terms.to(offered.dtype), offered, mixed, input_precision="tf32x3")
        else:
            sums += tl.sum(terms, 1)
    if GRADIENT:
        store_rows(out, own + rows, live, columns, WIDTH, mixed)
    else:
        tl.store(out + own + rows, sums, live)


def contrast_blocks(
    a: Tensor,
    b: Tensor,
    scale: float,
    blocks: int,
    column_share: float,
    with_positive: bool,
    bfloat16: bool,
    gradients: list[Tensor],
) -> Tensor:
    """Products take bfloat16 and sum in float32. The numerators are all float32."""
    (size, width), views = a.shape, torch.stack([a, b])
    views = views.bfloat16() if bfloat16 else views
    columns, sums = tile_width(width, 64), a.new_empty(2, size)
    constants = {"WITH_POSITIVE": with_positive, "WIDTH": width, "ROWS": _ROWS, "DEPTH": columns, "COLUMNS": columns}

    def sweep(weights: Tensor, out: Tensor, across: int) -> None:
        grid = tiles_of_blocks(size, blocks, _ROWS), 2, across
        launch(
            _sweep, grid, views, weights, out, scale, size, blocks, GRADIENT=out.ndim == 3, num_stages=2, **constants
        )

    sweep(sums, sums, 1)
    if gradients:
        mixed = a.new_empty(2, size, width)
        sweep(torch.stack([(1 - column_share) / sums[0], column_share / sums[1]]), mixed, triton.cdiv(width, columns))
        torch.sub(mixed[0], b, out=gradients[0])
        torch.sub(mixed[1], a, out=gradients[1])
    logs = sums.log()
    return (torch.lerp(logs[0], logs[1], column_share) - scale * torch.linalg.vecdot(a, b)).sum(dtype=torch.float64)
