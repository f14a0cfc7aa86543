"""Rejection sampling of nodes that are not neighbours."""

import triton
import triton.language as tl
from torch import Tensor

from ..compressed import CompressedRows
from .hashing import below, mix
from .launch import launch, own_rows, row_spans

_SLOTS = 128


@triton.jit(do_not_specialize=["seed", "pool_size", "count"])
def _sample_non_neighbors(
    indptr: tl.tensor,
    indices: tl.tensor,
    nodes: tl.tensor,
    starts: tl.tensor,
    rows: tl.tensor,
    pool: tl.tensor,
    positions: tl.tensor,
    found: tl.tensor,
    seed: tl.int64,
    pool_size: tl.tensor,
    count: tl.tensor,
    TRIES: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    slots, live = own_rows(count, SLOTS)
    row = tl.load(rows + slots, live, 0)
    node, place = tl.load(nodes + row, live, 0), (slots - tl.load(starts + row, live, 0)).to(tl.int64)
    key, drawn, searching = mix(seed, node), slots * 0, live
    for attempt in range(TRIES):
        drawn = tl.where(searching, below(key, place * TRIES + attempt, pool_size), drawn)
        other = tl.load(pool + drawn, searching, 0)
        low, high = row_spans(indptr, node, searching)
        known = other == node
        while tl.max(high - low, 0) > 0:
            middle, open_range = low + (high - low) // 2, low < high
            neighbor = tl.load(indices + middle, open_range, -1)
            known |= neighbor == other
            low = tl.where(open_range & (neighbor < other), middle + 1, low)
            high = tl.where(open_range & (neighbor >= other), middle, high)
        searching &= known
    tl.store(positions + slots, drawn, live)
    tl.store(found + slots, searching == 0, live)


def sample_non_neighbors(
    graph: CompressedRows, nodes: Tensor, drawn: CompressedRows, pool: Tensor, seed: int, tries: int, found: Tensor
) -> None:
    arguments = (
        *graph.arrays,
        nodes,
        drawn.indptr,
        drawn.rows,
        pool,
        drawn.indices,
        found,
        seed,
        len(pool),
        drawn.num_entries,
    )
    launch(_sample_non_neighbors, (triton.cdiv(drawn.num_entries, _SLOTS),), *arguments, TRIES=tries, SLOTS=_SLOTS)
