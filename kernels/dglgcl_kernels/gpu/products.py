"""Sparse-dense products and per-pair dot products. No program's work grows with a node's degree."""

import triton
import triton.language as tl
from torch import Tensor

from ..compressed import CompressedRows
from .launch import launch, load_rows, own_rows, tile_width

_PIECE = 128  # The most entries that one program sums.
_PAIRS = 32


@triton.jit
def _weighted_sum(
    indices: tl.tensor,
    values: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    dense: tl.tensor,
    columns: tl.tensor,
    WIDTH: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> tl.tensor:
    summed = tl.zeros((ENTRIES, columns.shape[0]), tl.float32)
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        weights, rows = tl.load(values + entries, entries < stop, 0.0), tl.load(indices + entries, entries < stop, 0)
        summed += weights[:, None] * load_rows(dense, rows, weights != 0, columns, WIDTH)
    return tl.sum(summed, 0)


@triton.jit
def _spmm_heads(
    indptr: tl.tensor,
    indices: tl.tensor,
    values: tl.tensor,
    dense: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ENTRIES: tl.constexpr,
    PIECE: tl.constexpr,
) -> None:
    """The first PIECE entries of a row."""
    row, columns = tl.program_id(0), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    start = tl.load(indptr + row)
    stop = start + tl.minimum(tl.load(indptr + row + 1) - start, PIECE)
    summed = _weighted_sum(indices, values, start, stop, dense, columns, WIDTH, ENTRIES)
    tl.store(out + row.to(tl.int64) * WIDTH + columns, summed, columns < WIDTH)


@triton.jit(do_not_specialize=["num_rows"])
def _spmm_tails(
    indptr: tl.tensor,
    indices: tl.tensor,
    values: tl.tensor,
    dense: tl.tensor,
    out: tl.tensor,
    num_rows: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ENTRIES: tl.constexpr,
    PIECE: tl.constexpr,
) -> None:
    """The rest, from a window of PIECE entries. Only the row that a window starts in can reach past its head there."""
    window, columns = tl.program_id(0) * PIECE, tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    row, beyond = window * 0, num_rows
    while beyond - row > 1:
        middle = row + (beyond - row) // 2
        reached = tl.load(indptr + middle) <= window
        row, beyond = tl.where(reached, middle, row), tl.where(reached, beyond, middle)
    start = window + tl.maximum(tl.load(indptr + row) - window + PIECE, 0)
    stop = window + tl.minimum(tl.load(indptr + row + 1) - window, PIECE)
    if start < stop:
        summed = _weighted_sum(indices, values, start, stop, dense, columns, WIDTH, ENTRIES)
        tl.atomic_add(out + row.to(tl.int64) * WIDTH + columns, summed, columns < WIDTH, sem="relaxed")


def spmm(pattern: CompressedRows, values: Tensor, dense: Tensor, out: Tensor) -> None:
    width = dense.shape[1]
    columns = tile_width(width, 128)
    arrays, across = (*pattern.arrays, values, dense, out), triton.cdiv(width, columns)
    sizes = {"WIDTH": width, "COLUMNS": columns, "ENTRIES": min(32, 1024 // columns), "PIECE": _PIECE, "num_warps": 1}
    launch(_spmm_heads, (pattern.num_rows, across), *arrays, **sizes)
    launch(_spmm_tails, (triton.cdiv(pattern.num_entries, _PIECE), across), *arrays, pattern.num_rows, **sizes)


@triton.jit(do_not_specialize=["count"])
def _sddmm(
    rows: tl.tensor,
    indices: tl.tensor,
    by_row: tl.tensor,
    by_column: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    entries, live = own_rows(count, PAIRS)
    own, other = tl.load(rows + entries, live, 0), tl.load(indices + entries, live, 0)
    summed = tl.zeros((PAIRS, COLUMNS), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        summed += load_rows(by_row, own, live, columns, WIDTH) * load_rows(by_column, other, live, columns, WIDTH)
    tl.store(out + entries, tl.sum(summed, 1), live)


def sddmm(pattern: CompressedRows, by_row: Tensor, by_column: Tensor, out: Tensor) -> None:
    count, width = pattern.num_entries, by_row.shape[1]
    arguments = pattern.rows, pattern.indices, by_row, by_column, out, count
    launch(_sddmm, (triton.cdiv(count, _PAIRS),), *arguments, WIDTH=width, COLUMNS=tile_width(width, 64), PAIRS=_PAIRS)


def row_sums(pattern: CompressedRows, values: Tensor, out: Tensor) -> None:
    out.zero_().index_add_(0, pattern.rows, values)
