"""after * activation(before * x), with a pair of weights for each column."""

import triton
import triton.language as tl
from torch import Tensor

from .launch import load_columns, load_rows, own_rows, store_rows
from .rowwise import add_to_band, over_rows


@triton.jit
def _activate(x: tl.tensor, TANH: tl.constexpr) -> tl.tensor:
    """The interpreter has no tanh. Near zero the exponential form cancels, so a series takes over."""
    if TANH:
        size, square = tl.abs(x), x * x
        series = x * (1 + square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315))))
        far = 1 - 2 / (tl.exp(2 * tl.minimum(size, 10.0)) + 1)
        active = tl.where(size < 0.2, series, tl.where(x > 0, far, -far))
    else:
        active = tl.maximum(x, 0.0)
    return active


@triton.jit(do_not_specialize=["size"])
def _gate(
    x: tl.tensor,
    before: tl.tensor,
    after: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TANH: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        inner = load_rows(x, rows, live, columns, WIDTH) * load_columns(before, columns, WIDTH)
        gated = _activate(inner, TANH) * load_columns(after, columns, WIDTH)
        store_rows(out, rows, live, columns, WIDTH, gated)


def gate(x: Tensor, before: Tensor, after: Tensor, use_tanh: bool, out: Tensor) -> None:
    over_rows(_gate, x, before, after, out, TANH=use_tanh)


@triton.jit(do_not_specialize=["size"])
def _gate_gradient(
    x: tl.tensor,
    before: tl.tensor,
    gradient: tl.tensor,
    for_before: tl.tensor,
    for_after: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TANH: tl.constexpr,
    BANDS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        values, incoming = load_rows(x, rows, live, columns, WIDTH), load_rows(gradient, rows, live, columns, WIDTH)
        inner = values * load_columns(before, columns, WIDTH)
        active = _activate(inner, TANH)
        slope = 1 - active * active if TANH else (inner > 0).to(tl.float32)
        add_to_band(for_before, columns, incoming * slope * values, WIDTH, BANDS)
        add_to_band(for_after, columns, incoming * active, WIDTH, BANDS)


def gate_gradient(
    x: Tensor, before: Tensor, use_tanh: bool, gradient: Tensor, for_before: Tensor, for_after: Tensor
) -> None:
    over_rows(_gate_gradient, x, before, gradient, for_before, for_after, TANH=use_tanh, BANDS=len(for_before))
