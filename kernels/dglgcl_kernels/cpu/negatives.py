"""Rejection sampling of nodes that are not neighbours."""

import numpy as np
from numba import prange

from .hashing import below, mix
from .launch import Array, has_entry, row_share, threaded


@threaded
def sample_non_neighbors(
    parts: int,
    indptr: Array,
    indices: Array,
    nodes: Array,
    slots: Array,
    positions: Array,
    pool: Array,
    seed: int,
    tries: int,
    found: Array,
) -> None:
    for part in prange(parts):
        first, stop = row_share(slots, part, parts)
        for row in range(first, stop):
            node = nodes[row]
            key = mix(seed, node)
            for slot in range(slots[row], slots[row + 1]):
                for attempt in range(tries):
                    at = below(key, np.int64(slot - slots[row]) * tries + attempt, len(pool))
                    positions[slot] = at
                    found[slot] = pool[at] != node and not has_entry(indptr, indices, node, pool[at])
                    if found[slot]:
                        break
