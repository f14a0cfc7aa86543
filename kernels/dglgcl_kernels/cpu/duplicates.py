"""Find equal rows, and share the neighbours of one among its copies."""

import numpy as np

from .hashing import mix
from .launch import Array, serial


@serial
def hash_rows(starts: Array, columns: Array, values: Array, grid: float, out: Array) -> None:
    """`columns` is empty for dense rows. A positive `grid` rounds values to multiples of 1 / grid first."""
    bits = values.view(np.int32)
    for row in range(len(out)):
        summed = np.uint64(0)
        for at in range(starts[row], starts[row + 1]):
            code = np.int64(np.rint(values[at] * grid)) if grid > 0 else np.int64(bits[at])
            if code != 0 and values[at] != 0:
                summed += mix(mix(0, columns[at] if len(columns) else at - starts[row]), code)
        out[row] = np.int64(summed)


@serial
def spread_neighbors(starts: Array, members: Array, near_groups: Array, seed: int, out: Array) -> None:
    """A row takes the next members of its own group, in a ring, then members of the nearest groups."""
    k = out.shape[1]
    for group in range(len(starts) - 1):
        size = starts[group + 1] - starts[group]
        for rank in range(size):
            row = members[starts[group] + rank]
            filled = min(k, size - 1)
            for step in range(filled):
                out[row, step] = members[starts[group] + (rank + 1 + step) % size]
            for other in near_groups[group]:
                other_size = starts[other + 1] - starts[other]
                offset = np.int64(mix(seed, row) >> np.uint64(33))
                for step in range(min(k - filled, other_size)):
                    out[row, filled] = members[starts[other] + (offset + step) % other_size]
                    filled += 1
