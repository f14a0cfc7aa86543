"""A softmax over each row's entries, of leaky_relu(by_row[i] + by_column[j]). A program takes one row."""

import triton
import triton.language as tl
from torch import Tensor

from ..compressed import CompressedRows
from .launch import launch

_SIZES = {"ENTRIES": 64, "num_warps": 1}


@triton.jit
def _logits(
    indices: tl.tensor, own: tl.tensor, by_column: tl.tensor, entries: tl.tensor, live: tl.tensor, slope: tl.tensor
) -> tl.tensor:
    """Minus infinity where an entry is not live."""
    summed = own + tl.load(by_column + tl.load(indices + entries, live, 0), live, 0.0)
    return tl.where(live, tl.where(summed > 0, summed, summed * slope), float("-inf"))


@triton.jit
def _attention(
    indptr: tl.tensor,
    indices: tl.tensor,
    priors: tl.tensor,
    by_row: tl.tensor,
    by_column: tl.tensor,
    slope: tl.tensor,
    out: tl.tensor,
    ENTRIES: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    start, stop, own = tl.load(indptr + row), tl.load(indptr + row + 1), tl.load(by_row + row)
    highest, summed = tl.full((), -1e30, tl.float32), tl.zeros((), tl.float32)
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        weights = tl.load(priors + entries, entries < stop, 0.0)
        logits = _logits(indices, own, by_column, entries, weights > 0, slope)
        higher = tl.maximum(highest, tl.max(logits, 0))
        summed = summed * tl.exp(highest - higher) + tl.sum(weights * tl.exp(logits - higher), 0)
        highest = higher
    scale = tl.where(summed == 0, 0.0, 1 / summed)
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        weights = tl.load(priors + entries, entries < stop, 0.0)
        logits = _logits(indices, own, by_column, entries, weights > 0, slope)
        tl.store(out + entries, weights * tl.exp(logits - highest) * scale, entries < stop)


def attention(pattern: CompressedRows, *arguments: Tensor | float) -> None:
    launch(_attention, (pattern.num_rows,), *pattern.arrays, *arguments, **_SIZES)


@triton.jit
def _attention_gradient(
    indptr: tl.tensor,
    indices: tl.tensor,
    shares: tl.tensor,
    by_row: tl.tensor,
    by_column: tl.tensor,
    slope: tl.tensor,
    gradient: tl.tensor,
    for_logits: tl.tensor,
    for_rows: tl.tensor,
    ENTRIES: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    start, stop, own = tl.load(indptr + row), tl.load(indptr + row + 1), tl.load(by_row + row)
    mean, summed = tl.zeros((), tl.float32), tl.zeros((), tl.float32)
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        mean += tl.sum(
            tl.load(shares + entries, entries < stop, 0.0) * tl.load(gradient + entries, entries < stop, 0.0)
        )
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        live = entries < stop
        slopes = tl.where(_logits(indices, own, by_column, entries, live, slope) > 0, 1.0, slope)
        passed = tl.load(shares + entries, live, 0.0) * (tl.load(gradient + entries, live, 0.0) - mean) * slopes
        tl.store(for_logits + entries, passed, live)
        summed += tl.sum(passed, 0)
    tl.store(for_rows + row, summed)


def attention_gradient(pattern: CompressedRows, *arguments: Tensor | float) -> None:
    launch(_attention_gradient, (pattern.num_rows,), *pattern.arrays, *arguments, **_SIZES)
