"""Single-pass operations on the rows of a dense matrix."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .hashing import chance_bound, mix, mix32, random_bits
from .launch import launch, load_columns, load_rows, own_rows, store_rows, tile_width

_TILE = 2048


def over_rows(kernel: Any, x: Tensor, *arguments: Any, **constants: Any) -> None:
    """A program takes ROWS whole rows of x, COLUMNS at a time. The kernel's last argument is the row count."""
    columns = tile_width(x.shape[1], 128)
    sizes = {"WIDTH": x.shape[1], "ROWS": _TILE // columns, "COLUMNS": columns}
    launch(kernel, (triton.cdiv(len(x), sizes["ROWS"]),), x, *arguments, len(x), **sizes, **constants)


@triton.jit
def add_to_band(
    bands: tl.tensor, columns: tl.tensor, tile: tl.tensor, WIDTH: tl.constexpr, BANDS: tl.constexpr
) -> None:
    """Column sums go to one of several rows, so that fewer programs contend for an address."""
    tl.atomic_add(bands + tl.program_id(0) % BANDS * WIDTH + columns, tl.sum(tile, 0), columns < WIDTH, sem="relaxed")


@triton.jit(do_not_specialize=["bound", "seed", "size"])
def _relu_dropout(
    x: tl.tensor,
    bias: tl.tensor,
    bias_scales: tl.tensor,
    scale: tl.tensor,
    bound: tl.int64,
    seed: tl.int64,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    keys, shares = mix(seed, rows).to(tl.uint32), tl.load(bias_scales + rows, live, 0.0)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        offsets = shares[:, None] * load_columns(bias, columns, WIDTH)
        value = load_rows(x, rows, live, columns, WIDTH) + offsets
        dropped = (value <= 0) | (mix32(keys[:, None], columns[None, :]) < bound.to(tl.uint32))
        store_rows(x, rows, live, columns, WIDTH, tl.where(dropped, 0.0, value * scale))


def relu_dropout(x: Tensor, bias: Tensor, bias_scales: Tensor, rate: float, seed: int) -> None:
    over_rows(_relu_dropout, x, bias, bias_scales, 1 / (1 - rate), int(rate * 2**32), seed)


@triton.jit(do_not_specialize=["size"])
def _relu_dropout_gradient(
    output: tl.tensor,
    bias: tl.tensor,
    bias_scales: tl.tensor,
    gradient: tl.tensor,
    scale: tl.tensor,
    for_x: tl.tensor,
    for_bias: tl.tensor,
    for_scales: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    BANDS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    shares, along = tl.load(bias_scales + rows, live, 0.0), tl.zeros((ROWS,), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        kept = load_rows(output, rows, live, columns, WIDTH) > 0
        passed = tl.where(kept, load_rows(gradient, rows, live, columns, WIDTH) * scale, 0.0)
        store_rows(for_x, rows, live, columns, WIDTH, passed)
        add_to_band(for_bias, columns, passed * shares[:, None], WIDTH, BANDS)
        along += tl.sum(passed * load_columns(bias, columns, WIDTH), 1)
    tl.store(for_scales + rows, along, live)


def relu_dropout_gradient(
    output: Tensor, bias: Tensor, bias_scales: Tensor, gradient: Tensor, rate: float, *results: Tensor
) -> None:
    arguments = bias, bias_scales, gradient, 1 / (1 - rate), *results
    over_rows(_relu_dropout_gradient, output, *arguments, BANDS=len(results[1]))


@triton.jit(do_not_specialize=["size"])
def _unit_rows(
    x: tl.tensor,
    out: tl.tensor,
    scales: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    squares = tl.zeros((ROWS,), tl.float64)
    for first in range(0, WIDTH, COLUMNS):
        value = load_rows(x, rows, live, first + tl.arange(0, COLUMNS), WIDTH).to(tl.float64)
        squares += tl.sum(value * value, 1)
    lengths = tl.sqrt(squares).to(tl.float32)
    scale = 1 / tl.where(lengths < 1e-30, float("inf"), lengths)
    tl.store(scales + rows, scale, live)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        store_rows(out, rows, live, columns, WIDTH, load_rows(x, rows, live, columns, WIDTH) * scale[:, None])


def unit_rows(x: Tensor, out: Tensor, scales: Tensor) -> None:
    over_rows(_unit_rows, x, out, scales)


@triton.jit(do_not_specialize=["size"])
def _unit_rows_gradient(
    unit: tl.tensor,
    scales: tl.tensor,
    gradient: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    scale, along = tl.load(scales + rows, live, 0.0), tl.zeros((ROWS,), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        along += tl.sum(
            load_rows(unit, rows, live, columns, WIDTH) * load_rows(gradient, rows, live, columns, WIDTH), 1
        )
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        radial = along[:, None] * load_rows(unit, rows, live, columns, WIDTH)
        tangent = load_rows(gradient, rows, live, columns, WIDTH) - radial
        store_rows(out, rows, live, columns, WIDTH, tangent * scale[:, None])


def unit_rows_gradient(unit: Tensor, scales: Tensor, gradient: Tensor, out: Tensor) -> None:
    over_rows(_unit_rows_gradient, unit, scales, gradient, out)


def take_columns(x: Tensor, rows: Tensor | None, columns: Tensor, out: Tensor) -> None:
    torch.gather(x if rows is None else x.index_select(0, rows), 1, columns.long().expand(out.shape), out=out)


@triton.jit(do_not_specialize=["bound", "seed", "size"])
def _keep_mask(out: tl.tensor, bound: tl.int64, seed: tl.int64, size: tl.tensor, ROWS: tl.constexpr) -> None:
    positions, live = own_rows(size, ROWS)
    tl.store(out + positions, random_bits(seed, positions) >= bound, live)


def keep_mask(rate: float, seed: int, out: Tensor) -> None:
    launch(_keep_mask, (triton.cdiv(len(out), _TILE),), out, chance_bound(rate), seed, len(out), ROWS=_TILE)
