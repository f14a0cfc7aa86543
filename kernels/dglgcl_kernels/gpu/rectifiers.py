"""v where it is positive, and else slopes * v or exp(v) - 1, for v = x + bias."""

import triton
import triton.language as tl
from torch import Tensor

from .launch import load_columns, load_rows, own_rows, store_rows
from .rowwise import add_to_band, over_rows


@triton.jit(do_not_specialize=["size"])
def _rectify(
    x: tl.tensor,
    bias: tl.tensor,
    slopes: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    EXPONENTIAL: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        value = load_rows(x, rows, live, columns, WIDTH) + load_columns(bias, columns, WIDTH)
        below = load_columns(slopes, columns, WIDTH) * value
        if EXPONENTIAL:  # Near zero the difference cancels, so a series takes over.
            below = tl.where(value > -0.02, value + value * value * (1 / 2 + value / 6), tl.exp(value) - 1)
        active = tl.where(value <= 0, below, value)
        store_rows(out, rows, live, columns, WIDTH, active)


def rectify(x: Tensor, bias: Tensor, slopes: Tensor, exponential: bool, out: Tensor) -> None:
    over_rows(_rectify, x, bias, slopes, out, EXPONENTIAL=exponential)


@triton.jit(do_not_specialize=["size"])
def _rectify_gradient(
    x: tl.tensor,
    bias: tl.tensor,
    slopes: tl.tensor,
    gradient: tl.tensor,
    for_x: tl.tensor,
    for_bias: tl.tensor,
    for_slopes: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    EXPONENTIAL: tl.constexpr,
    BANDS: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        value, incoming = load_rows(x, rows, live, columns, WIDTH), load_rows(gradient, rows, live, columns, WIDTH)
        if EXPONENTIAL:
            below = incoming * (value + 1)
        else:
            value += load_columns(bias, columns, WIDTH)
            below = incoming * load_columns(slopes, columns, WIDTH)
            add_to_band(for_slopes, columns, incoming * tl.minimum(value, 0.0), WIDTH, BANDS)
        passed = tl.where(value <= 0, below, incoming)
        store_rows(for_x, rows, live, columns, WIDTH, passed)
        add_to_band(for_bias, columns, passed, WIDTH, BANDS)


def rectify_gradient(x: Tensor, bias: Tensor, slopes: Tensor, exponential: bool, *rest: Tensor) -> None:
    over_rows(_rectify_gradient, x, bias, slopes, *rest, EXPONENTIAL=exponential, BANDS=len(rest[-1]))
