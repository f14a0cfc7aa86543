"""Products in which the vectors are sparse too. Their rows must be sorted."""

import triton
import triton.language as tl
from torch import Tensor

from ..compressed import CompressedRows
from .launch import launch, own_rows, row_spans

_PAIRS, _VALUES = 16, 32


@triton.jit
def _look_up(columns: tl.tensor, values: tl.tensor, low: tl.tensor, stop: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """The value in column `wanted` among the entries from `low` to `stop`, or zero."""
    high = stop
    while tl.max(high - low) > 0:
        middle, searching = low + (high - low) // 2, low < high
        before = searching & (tl.load(columns + middle, searching, 0) < wanted)
        low, high = tl.where(before, middle + 1, low), tl.where(before, high, middle)
    return tl.load(values + low, tl.load(columns + low, low < stop, -1) == wanted, 0.0)


@triton.jit(do_not_specialize=["count"])
def _match_rows(
    rows: tl.tensor,
    indices: tl.tensor,
    by_pair: tl.tensor,
    starts: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    by_value: tl.tensor,
    count: tl.tensor,
    MIX: tl.constexpr,
    PAIRS: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    """For each pair, find the other row's values at its own row's columns. Then take the dot product, or mix."""
    pairs, live = own_rows(count, PAIRS)
    own, other = tl.load(rows + pairs, live, 0), tl.load(indices + pairs, live, 0)
    start, stop = row_spans(starts, own, live)
    low, high = row_spans(starts, other, live)
    dots = tl.zeros((PAIRS,), tl.float32)
    for step in range(0, tl.max(stop - start), VALUES):
        at = start[:, None] + step + tl.arange(0, VALUES)[None, :]
        held = at < stop[:, None]
        wanted = tl.load(columns + at, held, -2)
        found = _look_up(columns, values, tl.where(held, low[:, None], 0), tl.where(held, high[:, None], 0), wanted)
        if MIX:
            share = found * tl.load(by_pair + pairs, live, 0.0)[:, None]
            tl.atomic_add(by_value + at, share, held & (share != 0), sem="relaxed")
        else:
            dots += tl.sum(found * tl.load(values + at, held, 0.0), 1)
    if not MIX:
        tl.store(by_pair + pairs, dots, live)


def _match(
    pairs: CompressedRows, by_pair: Tensor, layout: CompressedRows, values: Tensor, by_value: Tensor, mix: bool
) -> None:
    arguments = pairs.rows, pairs.indices, by_pair, *layout.arrays, values, by_value, pairs.num_entries
    launch(_match_rows, (triton.cdiv(pairs.num_entries, _PAIRS),), *arguments, MIX=mix, PAIRS=_PAIRS, VALUES=_VALUES)


def sparse_dots(pairs: CompressedRows, layout: CompressedRows, values: Tensor, width: int, out: Tensor) -> None:
    _match(pairs, out, layout, values, values, mix=False)


def sparse_mix(
    pairs: CompressedRows, weights: Tensor, layout: CompressedRows, values: Tensor, width: int, out: Tensor
) -> None:
    _match(pairs, weights, layout, values, out, mix=True)


@triton.jit(do_not_specialize=["count", "width"])
def _scatter_rows(
    rows: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    starts: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    PAIRS: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    entries, live = own_rows(count, PAIRS)
    lines = out + tl.load(rows + entries, live, 0).to(tl.int64) * width
    other, weight = tl.load(indices + entries, live, 0), tl.load(weights + entries, live, 0.0)
    start, stop = row_spans(starts, other, live)
    for step in range(0, tl.max(stop - start), VALUES):
        at = start[:, None] + step + tl.arange(0, VALUES)[None, :]
        held = at < stop[:, None]
        terms = weight[:, None] * tl.load(values + at, held, 0.0)
        tl.atomic_add(lines[:, None] + tl.load(columns + at, held, 0), terms, held, sem="relaxed")


def sparse_product(left: CompressedRows, weights: Tensor, right: CompressedRows, values: Tensor, out: Tensor) -> None:
    arguments = left.rows, left.indices, weights, *right.arrays, values, out.zero_(), left.num_entries, out.shape[1]
    launch(_scatter_rows, (triton.cdiv(left.num_entries, _PAIRS),), *arguments, PAIRS=_PAIRS, VALUES=_VALUES)
