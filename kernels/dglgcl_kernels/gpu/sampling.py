"""Weighted neighbour sampling and relabelling. A node id of -1 is padding."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..memory import MAX_INT32
from .hashing import chance_bound, random_bits
from .launch import launch, own_rows, row_spans

_TILE = 1024
_LONG_FROM = tl.constexpr(512)
_UNSEEN = tl.constexpr(MAX_INT32)


@triton.jit
def _certain_from(
    weights: tl.tensor, start: tl.tensor, stop: tl.tensor, fanout: tl.tensor, ENTRIES: tl.constexpr
) -> tl.tensor:
    """The weight t at which the probabilities min(1, w / t) sum to `fanout`; zero if all can be taken."""
    bound, certain, searching = tl.full((), float("inf"), tl.float64), start * 0 - 1, stop - start > fanout
    while searching:
        counts, rests = tl.zeros((ENTRIES,), tl.int32), tl.zeros((ENTRIES,), tl.float64)
        for first in range(start, stop, ENTRIES):
            entries = first + tl.arange(0, ENTRIES)
            weight = tl.load(weights + entries, entries < stop, 0.0).to(tl.float64)
            counts += (weight >= bound).to(tl.int32)
            rests += tl.where(weight >= bound, 0.0, weight)
        count = tl.sum(counts)
        searching = (count > certain) & (count < fanout)
        bound = tl.where(searching, tl.sum(rests) / tl.maximum(fanout - count, 1).to(tl.float64), bound)
        certain, searching = count, searching & (bound > 0)
    return bound


@triton.jit(do_not_specialize=["seed", "drop_seed", "drop_bound"])
def _pick_entries(
    indptr: tl.tensor,
    weights: tl.tensor,
    nodes: tl.tensor,
    slots: tl.tensor,
    positions: tl.tensor,
    scales: tl.tensor,
    seed: tl.int64,
    drop_seed: tl.int64,
    drop_bound: tl.int64,
    survivor_scale: tl.tensor,
    LONG: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> None:
    """Systematic sampling: an entry is taken where the summed probabilities, less a random offset, pass an integer."""
    row = tl.program_id(0)
    node, slot = tl.load(nodes + row), tl.load(slots + row)
    fanout = tl.load(slots + row + 1) - slot
    start, stop = row_spans(indptr, node, node >= 0)
    stop = tl.where((stop - start >= _LONG_FROM) == LONG, stop, start)
    if start == stop:
        return
    bound = _certain_from(weights, start, stop, fanout, ENTRIES)
    passed = random_bits(seed, node).to(tl.float64) * -(2.0**-53)
    for first in range(start, stop, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        weight = tl.load(weights + entries, entries < stop, 0.0).to(tl.float64)
        chances = tl.where(weight > 0, weight / tl.where(weight > 0, tl.maximum(weight, bound), 1.0), 0.0)
        chances = tl.where(stop - start <= fanout, (entries < stop).to(tl.float64), chances)
        sums = passed + tl.cumsum(chances, 0)
        place = tl.ceil(sums - chances).to(tl.int32)
        taken = (chances > 0) & (sums > place) & (place >= 0) & (place < fanout)
        kept = tl.where(random_bits(drop_seed, entries) >= drop_bound, survivor_scale, 0.0)
        tl.store(positions + slot + place, entries, taken)
        tl.store(scales + slot + place, (kept / tl.where(taken, chances, 1.0)).to(tl.float32), taken)
        passed += tl.sum(chances)


def pick_entries(
    indptr: Tensor, weights: Tensor, nodes: Tensor, seed: int, drop: float, slots: Tensor, *results: Tensor
) -> None:
    arguments = indptr, weights, nodes, slots, *results, seed, ~seed, chance_bound(drop), 1 / (1 - drop)
    launch(_pick_entries, (len(nodes),), *arguments, LONG=False, ENTRIES=64, num_warps=1)
    launch(_pick_entries, (len(nodes),), *arguments, LONG=True, ENTRIES=1024, num_warps=8)  # Hubs get more threads.


@triton.jit(do_not_specialize=["size"])
def _mark_first(named: tl.tensor, first_seen: tl.tensor, size: tl.tensor, ROWS: tl.constexpr) -> None:
    at, live = own_rows(size, ROWS)
    node = tl.load(named + at, live, -1)
    tl.atomic_min(first_seen + node, at, node >= 0, sem="relaxed")


@triton.jit(do_not_specialize=["count", "size"])
def _find_first(
    named: tl.tensor,
    first_seen: tl.tensor,
    firsts: tl.tensor,
    is_new: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    """Padding points at the known nodes in turn, so that none of them gets a long column."""
    at, live = own_rows(size, ROWS)
    node = tl.load(named + at, live, -1)
    first = tl.where(node >= 0, tl.load(first_seen + node, node >= 0, 0), at % count)
    tl.store(firsts + at, first, live)
    tl.store(is_new + at, ((first == at) & (at >= count)).to(tl.int32), live)


@triton.jit(do_not_specialize=["count", "size"])
def _number(
    named: tl.tensor,
    first_seen: tl.tensor,
    firsts: tl.tensor,
    new_so_far: tl.tensor,
    nodes: tl.tensor,
    neighbors: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    at, live = own_rows(size, ROWS)
    node, first = tl.load(named + at, live, -1), tl.load(firsts + at, live, 0)
    local = tl.where(first < count, first, count - 1 + tl.load(new_so_far + first))
    tl.store(neighbors + (at - count), local, live & (at >= count))
    tl.store(nodes + local, node, live & (first == at))
    tl.store(first_seen + node, _UNSEEN, node >= 0)


def relabel(nodes: Tensor, count: int, neighbors: Tensor, first_seen: Tensor) -> int:
    """New nodes come in the CPU's order. Their number is not asked for: padding fills the room that they could need."""
    named = torch.cat([nodes[:count], neighbors])
    nodes[count:].fill_(-1)
    firsts, is_new, size = torch.empty_like(named), torch.empty_like(named), len(named)
    grid = (triton.cdiv(size, _TILE),)
    launch(_mark_first, grid, named, first_seen, size, ROWS=_TILE)
    launch(_find_first, grid, named, first_seen, firsts, is_new, count, size, ROWS=_TILE)
    new_so_far = is_new.cumsum(0, dtype=torch.int32)
    launch(_number, grid, named, first_seen, firsts, new_so_far, nodes, neighbors, count, size, ROWS=_TILE)
    return count + min(len(neighbors), len(first_seen))
