"""Rearrangements of a CSR pattern. Entry positions come back too, so that values can follow."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..compressed import CompressedRows
from ..memory import new_ids, offsets
from .launch import Array, even_share, row_share, serial, threaded
from .simd import prefetch_line

_AHEAD = 16


@serial
def entry_rows(indptr: Array, out: Array) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            out[entry] = row


@threaded
def _counting_sort(
    parts: int, keys: Array, payload: Array, cursors: Array, indptr: Array, sorted_payload: Array, positions: Array
) -> None:
    """`cursors` comes in as zeros, with a row for each piece of the input."""
    pieces = len(cursors)
    for piece in prange(pieces):
        first, stop = even_share(len(keys), piece, pieces)
        for entry in range(first, stop):
            cursors[piece, keys[entry]] += 1
    indptr[0] = filled = 0
    for key in range(cursors.shape[1]):
        for earlier in range(pieces):
            count = cursors[earlier, key]
            cursors[earlier, key] = filled
            filled += count
        indptr[key + 1] = filled
    for piece in prange(pieces):
        first, stop = even_share(len(keys), piece, pieces)
        for entry in range(first, stop):
            coming = cursors[piece, keys[min(entry + _AHEAD, stop - 1)]]
            prefetch_line(sorted_payload, coming)
            prefetch_line(positions, coming)
            slot = cursors[piece, keys[entry]]
            cursors[piece, keys[entry]] = slot + 1
            sorted_payload[slot] = payload[entry]
            positions[slot] = entry


def counting_sort(keys: Tensor, payload: Tensor, indptr: Tensor, sorted_payload: Tensor, positions: Tensor) -> None:
    """A stable sort by key."""
    pieces = min(torch.get_num_threads(), 1 + len(keys) // (len(indptr) + 2**14))
    cursors = torch.zeros(pieces, len(indptr) - 1, dtype=indptr.dtype)
    _counting_sort(keys, payload, cursors, indptr, sorted_payload, positions)


@serial
def mirror_values(indptr: Array, indices: Array, values: Array, out: Array) -> None:
    """The values of the transpose, for a symmetric pattern."""
    cursors, last = indptr.copy(), len(indices) - 1
    for entry in range(len(indices)):
        prefetch_line(cursors, indices[min(entry + 2 * _AHEAD, last)])
        prefetch_line(out, cursors[indices[min(entry + _AHEAD, last)]])
        out[cursors[indices[entry]]] = values[entry]
        cursors[indices[entry]] += 1


@serial
def select(indptr: Array, indices: Array, keep: Array, new_indptr: Array, new_indices: Array, positions: Array) -> None:
    """The outputs have one spare element, which lets the loop run without a branch."""
    count = np.uint64(0)
    new_indptr[0] = 0
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            new_indices[count] = indices[entry]
            positions[count] = entry
            count += np.uint64(keep[entry])
        new_indptr[row + 1] = count


@serial
def row_entries(indptr: Array, rows: Array, new_indptr: Array, positions: Array) -> None:
    for at in range(len(rows)):
        shift = indptr[rows[at]] - new_indptr[at]
        for entry in range(new_indptr[at], new_indptr[at + 1]):
            positions[entry] = entry + shift


@threaded
def _union(
    parts: int,
    indptr: Array,
    indices: Array,
    other_indptr: Array,
    other_indices: Array,
    bounds: Array,
    merged: Array,
    first_at: Array,
    other_at: Array,
    counts: Array,
) -> None:
    """Merge sorted rows. With `merged` empty this only counts; otherwise row r is written from bounds[r]."""
    writing = len(merged) > 0
    end = np.int32(2**31 - 1)
    for part in prange(parts):
        first, stop = row_share(bounds, part, parts)
        for row in range(first, stop):
            a, a_stop = np.int64(indptr[row]), indptr[row + 1]
            b, b_stop = np.int64(other_indptr[row]), other_indptr[row + 1]
            slot = np.int64(bounds[row])
            while a < a_stop or b < b_stop:
                left = indices[a] if a < a_stop else end
                right = other_indices[b] if b < b_stop else end
                if writing:  # A position written too early is overwritten when its entry is taken.
                    merged[slot] = min(left, right)
                    if a < a_stop:
                        first_at[a] = slot
                    if b < b_stop:
                        other_at[b] = slot
                a += left <= right
                b += right <= left
                slot += 1
            counts[row] = slot - bounds[row]


def union(first: CompressedRows, second: CompressedRows, first_at: Tensor, second_at: Tensor) -> tuple[Tensor, Tensor]:
    """The merged row offsets and columns."""
    counts = new_ids(first.num_rows, first.device)
    _union(first, second, first.indptr, counts[:0], first_at, second_at, counts)
    indptr = offsets(counts)
    indices = new_ids(int(indptr[-1]), first.device)
    _union(first, second, indptr, indices, first_at, second_at, counts)
    return indptr, indices
