"""Restreamed greedy partitioning: Nishimura and Ugander, KDD 2013."""

import numpy as np

from .hashing import mix
from .launch import Array, serial
from .simd import prefetch_line

_AHEAD = 24


@serial
def assign_parts(indptr: Array, indices: Array, count: int, seed: int, parts: Array) -> None:
    """One sweep. A node joins the part with the most of its neighbours, weighed by the room that is left there."""
    room, votes = np.full(count, -(-len(parts) // count)), np.zeros(count, np.int64)
    voted, last = np.empty(count + 1, np.int64), len(indices) - 1
    for row in range(len(parts)):
        found = 0
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_line(parts, indices[min(entry + _AHEAD, last)])
            voted[found] = part = parts[indices[entry]]
            found += votes[part] == 0
            votes[part] += 1
        best, most = np.int64(mix(seed, row) % np.uint64(count)), 0
        for part in voted[:found]:
            if votes[part] * room[part] > most:
                best, most = part, votes[part] * room[part]
            votes[part] = 0
        while not room[best]:
            best = (best + 1) % count
        parts[row] = best
        room[best] -= 1
