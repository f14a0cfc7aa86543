"""Walks, ego networks and Weisfeiler-Lehman refinement. Each thread has one lookup table over the nodes."""

import numpy as np
from numba import prange

from .hashing import below, mix, uniform
from .launch import Array, even_share, has_entry, helper, row_share, threaded

_SEARCH_COST = 8  # A binary search in a row, in entries scanned.


@helper
def _visit(members: Array, count: int, seen: Array, node: int) -> int:
    if seen[node] or count == len(members):
        return count
    seen[node], members[count] = True, node
    return count + 1


@helper
def _next_node(
    indptr: Array, indices: Array, previous: int, node: int, back: float, away: float, key: np.uint64
) -> np.int32:
    """By rejection. The way back has a region of its own, so that its large weight causes no rejections."""
    degree, ceiling, attempt = indptr[node + 1] - indptr[node], max(1.0, away), 0
    while degree > 1:
        point = uniform(key, attempt) * (back + degree * ceiling) - back
        if point < 0:
            break
        at = min(np.int64(point / ceiling), degree - 1)
        other, height = indices[indptr[node] + at], point - at * ceiling
        if other != previous and (
            height < min(1.0, away) or height < (1.0 if has_entry(indptr, indices, previous, other) else away)
        ):
            return other
        attempt += 1
    return np.int32(previous)


@threaded
def walk_members(
    parts: int,
    indptr: Array,
    indices: Array,
    roots: Array,
    walks: int,
    length: int,
    back: float,
    away: float,
    seed: int,
    out: Array,
) -> None:
    for part in prange(parts):
        seen = np.zeros(len(indptr), np.bool_)
        first, stop = even_share(len(roots), part, parts)
        for row in range(first, stop):
            root, members = roots[row], out[row]
            count, key, degree = _visit(members, 0, seen, root), mix(seed, root), indptr[root + 1] - indptr[root]
            for walk in range(walks if degree else 0):
                previous, node = root, indices[indptr[root] + below(key, walk * length, degree)]
                count = _visit(members, count, seen, node)
                for step in range(2, length):
                    step_key = mix(key, walk * length + step)
                    previous, node = node, _next_node(indptr, indices, previous, node, back, away, step_key)
                    count = _visit(members, count, seen, node)
            for at in range(count):
                seen[members[at]] = False


@threaded
def ego_members(parts: int, indptr: Array, indices: Array, roots: Array, hops: int, seed: int, out: Array) -> None:
    for part in prange(parts):
        seen, limit = np.zeros(len(indptr), np.bool_), out.shape[1]
        first, stop = even_share(len(roots), part, parts)
        for row in range(first, stop):
            members, done = out[row], 0
            count, key = _visit(members, 0, seen, roots[row]), mix(seed, roots[row])
            for _ in range(hops):
                frontier = count
                while done < frontier and count < limit:
                    start, degree = indptr[members[done]], indptr[members[done] + 1] - indptr[members[done]]
                    offset, taken = below(key, done, degree), min(degree, limit)
                    for at in range(taken):  # Evenly spaced, from a random start.
                        count = _visit(members, count, seen, indices[start + (offset + at * degree // taken) % degree])
                    done += 1
            for at in range(count):
                seen[members[at]] = False


@helper
def _induce(indptr: Array, indices: Array, members: Array, place: Array, starts: Array, neighbors: Array) -> None:
    """`place` is all zero, before and after."""
    count = 0
    for at in range(len(members)):
        place[members[at]] = at + 1
    for at in range(len(members)):
        node = members[at]
        if indptr[node + 1] - indptr[node] <= _SEARCH_COST * len(members):
            for entry in range(indptr[node], indptr[node + 1]):
                neighbors[count] = place[indices[entry]] - 1
                count += neighbors[count] >= 0
        else:
            for other in range(len(members)):
                neighbors[count] = other
                count += has_entry(indptr, indices, node, members[other])
        starts[at + 1] = count
    for at in range(len(members)):
        place[members[at]] = 0


@threaded
def subtree_labels(
    parts: int, indptr: Array, indices: Array, member_starts: Array, members: Array, largest: int, out: Array
) -> None:
    for part in prange(parts):
        place, hashed = np.zeros(len(indptr), np.int16), np.empty(largest, np.uint64)
        starts, neighbors = np.zeros(largest + 1, np.int32), np.empty(largest * largest + 1, np.int16)
        first, stop = row_share(member_starts, part, parts)
        for row in range(first, stop):
            labels = out[member_starts[row] : member_starts[row + 1]]
            _induce(indptr, indices, members[member_starts[row] : member_starts[row + 1]], place, starts, neighbors)
            for at in range(len(labels)):
                labels[at, 0] = starts[at + 1] - starts[at]
            for iteration in range(1, out.shape[1]):
                for at in range(len(labels)):
                    hashed[at] = mix(labels[at, iteration - 1], iteration)
                for at in range(len(labels)):
                    multiset = np.uint64(0)  # A sum of hashes needs no sorting.
                    for entry in range(starts[at], starts[at + 1]):
                        multiset += hashed[neighbors[entry]]
                    labels[at, iteration] = np.int64(mix(mix(hashed[at], 0) ^ multiset, 0))
