"""The passes that turn a list of edges into sorted rows."""

import numpy as np
from numba import prange

from .launch import Array, helper, serial, threaded
from .simd import prefetch_line

_AHEAD = 16


@serial
def count_ends(sources: Array, targets: Array, lengths: Array) -> None:
    for at in range(len(sources)):
        counts = sources[at] != targets[at]
        lengths[sources[at]] += counts
        lengths[targets[at]] += counts


@helper
def _share(starts: Array, part: int, parts: int) -> tuple[int, int]:
    """A range of rows with an even share of the entries."""
    total = starts[-1] - starts[0]
    low = np.searchsorted(starts, starts[0] + total * np.int64(part) // parts)
    high = np.searchsorted(starts, starts[0] + total * (np.int64(part) + 1) // parts)
    return low, high if np.int64(part) + 1 < parts else len(starts) - 1


@helper
def _place(rows: Array, columns: Array, first: int, stop: int, cursors: Array, indices: Array) -> None:
    last = len(rows) - 1
    for at in range(len(rows)):
        # Selects, because a branch on the range would be mispredicted half of the time.
        far, near = rows[min(at + 2 * _AHEAD, last)], rows[min(at + _AHEAD, last)]
        prefetch_line(cursors, far if (first <= far) & (far < stop) else first)
        prefetch_line(indices, cursors[near if (first <= near) & (near < stop) else first])
        if first <= rows[at] < stop and rows[at] != columns[at]:
            indices[cursors[rows[at]]] = columns[at]
            cursors[rows[at]] += 1


@threaded
def place_ends(
    parts: int, sources: Array, targets: Array, starts: Array, first: int, cursors: Array, indices: Array
) -> None:
    """`starts` are the offsets of this pass's rows, from row `first` on."""
    for part in prange(parts):
        low, high = _share(starts, part, parts)
        _place(sources, targets, first + low, first + high, cursors, indices)
        _place(targets, sources, first + low, first + high, cursors, indices)


@helper
def _sort_distinct(line: Array) -> int:
    if len(line) > 48:
        line.sort()
    else:  # Numba's sort allocates a stack, which costs more than a short row.
        for at in range(1, len(line)):
            value, slot = line[at], at
            while slot and line[slot - 1] > value:
                line[slot] = line[slot - 1]
                slot -= 1
            line[slot] = value
    count = min(1, len(line))
    for at in range(1, len(line)):
        line[count] = line[at]
        count += line[count] != line[count - 1]
    return count


@threaded
def sort_distinct(parts: int, starts: Array, indices: Array, lengths: Array) -> None:
    for part in prange(parts):
        low, high = _share(starts, part, parts)
        for row in range(low, high):
            lengths[row] = _sort_distinct(indices[starts[row] : starts[row + 1]])


@serial
def close_gaps(starts: Array, lengths: Array, indices: Array, filled: int) -> int:
    for row in range(len(starts)):
        for at in range(starts[row], starts[row] + lengths[row]):
            indices[filled] = indices[at]
            filled += 1
    return filled
