"""Keep each row's best scores while tiles of scores go by."""

import numpy as np
from numba import prange

from .hashing import mix
from .launch import Array, even_share, helper, threaded
from .simd import (
    LANES,
    count_bits,
    lanes_at_least,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch_line,
    splat,
    store,
)


@helper
def _beats(score: float, key: int, other_score: float, other_key: int, salt: int) -> bool:
    """Ties go by a hash of the pair; by id, the lowest ids would become hubs."""
    if score != other_score:
        return score > other_score
    return mix(salt, key) > mix(salt, other_key)


@helper
def _bound_for(line: Array, count: int, maxima: Array) -> np.float32:
    """A score that at least `count` entries of the line reach, and usually few more."""
    bound = np.float32(-np.inf)
    if len(line) >= LANES:
        best = load(line, 0, LANES)
        for start in range(LANES, len(line) - LANES + 1, LANES):
            best = maximum(load(line, start, LANES), best)
        store(maxima, 0, LANES, best)
        for score in maxima:
            bound = max(bound, score if count_bits(lanes_at_least(best, score)) >= count else bound)
    return bound


@helper
def _insert(scores: Array, ids: Array, score: float, key: int, salt: int) -> None:
    at, known = len(ids) - 1, False
    if not _beats(score, key, scores[at], ids[at], salt):
        return
    for place in range(len(ids)):
        known |= ids[place] == key
    if known:
        return
    while at > 0 and _beats(score, key, scores[at - 1], ids[at - 1], salt):
        scores[at], ids[at] = scores[at - 1], ids[at - 1]
        at -= 1
    scores[at], ids[at] = score, key


@threaded
def merge_tile(
    parts: int, tile: Array, queries: Array, keys: Array, slots: Array, seed: int, scores: Array, ids: Array
) -> None:
    """Merge tile[r, c], the score of (queries[r], keys[c]), into the descending lists at row slots[r]."""
    width, k = tile.shape[1], scores.shape[1]
    for part in prange(parts):
        maxima = np.empty(LANES, np.float32)
        first, stop = even_share(len(tile), part, parts)
        for row in range(first, stop):
            prefetch_line(scores, slots[min(row + 4, stop - 1)] * k + k - 1)
            line, best, best_ids, salt = tile[row], scores[slots[row]], ids[slots[row]], mix(seed, queries[row])
            bound = _bound_for(line, k + 1, maxima) if best[0] == -np.inf else best[k - 1]
            for start in range(0, width, LANES):
                left = width - start
                hits = lanes_at_least(load(line, start, left), bound)
                if left < LANES:
                    hits &= (1 << left) - 1
                while hits:
                    column = start + lowest_bit(hits)
                    hits &= hits - 1
                    if keys[column] != queries[row]:
                        _insert(best, best_ids, line[column], keys[column], salt)
                        bound = max(bound, best[k - 1])


@threaded
def merge_columns(parts: int, tile: Array, queries: Array, keys: Array, seed: int, scores: Array, ids: Array) -> None:
    """The other direction: merge tile[r, c] into the list of keys[c], as the score of queries[r]."""
    width, k = tile.shape[1], scores.shape[1]
    bounds = np.empty(width, np.float32)
    for part in prange(parts):
        first, stop = even_share(width, part, parts)
        for own in range(first, stop):
            bounds[own] = scores[keys[own], k - 1]
        for row in range(len(tile)):
            for start in range(first, stop, LANES):
                left = np.int64(stop - start)
                margins = multiply_add(splat(-1.0), load(bounds, start, left), load(tile, row * width + start, left))
                hits = lanes_at_least(margins, 0.0)
                if left < LANES:
                    hits &= (1 << left) - 1
                while hits:
                    column = start + lowest_bit(hits)
                    hits &= hits - 1
                    key = keys[column]
                    if key != queries[row]:
                        _insert(scores[key], ids[key], tile[row, column], queries[row], mix(seed, key))
                        bounds[column] = scores[key, k - 1]
