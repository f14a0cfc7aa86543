"""Weighted neighbour sampling without replacement, and relabelling of the sampled nodes."""

import numpy as np
from numba import prange

from ..memory import MAX_INT32
from .hashing import uniform
from .launch import Array, helper, serial, threaded
from .simd import prefetch, prefetch_line

_AHEAD = 8


@helper
def _certain_from(weights: Array, fanout: int) -> float:
    """The weight t at which the probabilities min(1, w / t) sum to `fanout`; zero if all can be taken."""
    bound, certain = np.inf, -1
    while True:
        count, rest = 0, 0.0
        for at in range(len(weights)):
            count += weights[at] >= bound
            rest += 0.0 if weights[at] >= bound else weights[at]
        if count == certain or count >= fanout:
            return bound
        if rest == 0:
            return 0.0
        bound, certain = rest / (fanout - count), count


@helper
def _survival(seed: int, entry: int, drop: float) -> float:
    return (uniform(~seed, entry) >= drop) / (1 - drop)


@threaded
def pick_entries(
    parts: int,
    indptr: Array,
    weights: Array,
    nodes: Array,
    seed: int,
    drop: float,
    slots: Array,
    positions: Array,
    scales: Array,
) -> None:
    """Systematic sampling: evenly spaced points, at a random offset, along the summed probabilities.

    Row r fills slots[r] to slots[r + 1]; a slot that is unused or dropped has a scale of zero.
    """
    for row in prange(len(nodes)):
        last = len(nodes) - 1
        prefetch_line(indptr, nodes[np.minimum(np.int64(row) + 2 * _AHEAD, last)])
        coming = nodes[np.minimum(np.int64(row) + _AHEAD, last)]
        prefetch(weights, indptr[coming], indptr[coming + 1] - indptr[coming])
        start, stop = indptr[nodes[row]], indptr[nodes[row] + 1]
        slot, full = slots[row], slots[row + 1]
        if stop - start == full - slot:
            for entry in range(start, stop):
                positions[slot + entry - start], scales[slot + entry - start] = entry, _survival(seed, entry, drop)
            continue
        bound = max(_certain_from(weights[start:stop], full - slot), 1e-300)
        gap = uniform(seed, nodes[row]) * bound
        for entry in range(start, stop):
            share = min(bound, weights[entry])
            gap -= share
            if gap < 0 and slot < full:
                positions[slot], scales[slot] = entry, bound / share * _survival(seed, entry, drop)
                slot += 1
                gap += bound


@serial
def relabel(nodes: Array, count: int, neighbors: Array, local_id: Array) -> int:
    """Rewrite `neighbors` as positions in `nodes`, whose first `count` are known, appending new ones.

    Returns how many of `nodes` are then in use. `local_id` is all MAX_INT32, before and after.
    """
    for at in range(count):
        local_id[nodes[at]] = at
    for at in range(len(neighbors)):
        prefetch_line(local_id, neighbors[min(at + 2 * _AHEAD, len(neighbors) - 1)])
        node = neighbors[at]
        if local_id[node] == MAX_INT32:
            local_id[node], nodes[count] = count, node
            count += 1
        neighbors[at] = local_id[node]
    for at in range(count):
        local_id[nodes[at]] = MAX_INT32
    return count
