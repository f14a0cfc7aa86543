"""Keep each row's best scores while tiles of scores go by."""

import numpy as np
from numba import prange

from .hashing import mix
from .launch import Array, inline, threaded
from .simd import LANES, lanes_at_least, load, lowest_bit


@inline
def _beats(score: float, key: int, other_score: float, other_key: int, salt: int) -> bool:
    """Ties go by a hash of the pair; by id, the lowest ids would become hubs."""
    if score != other_score:
        return score > other_score
    return mix(salt, key) > mix(salt, other_key)


@threaded
def merge_tile(
    parts: int, tile: Array, queries: Array, keys: Array, slots: Array, seed: int, scores: Array, ids: Array
) -> None:
    """Merge tile[r, c], the score of (queries[r], keys[c]), into the descending lists at row slots[r]."""
    width, last = tile.shape[1], scores.shape[1] - 1
    for row in prange(len(tile)):
        slot, query = slots[row], queries[row]
        salt = mix(seed, query)
        for start in range(0, width, LANES):
            left = width - start
            hits = lanes_at_least(load(tile, np.int64(row) * width + start, left), scores[slot, last])
            if left < LANES:
                hits &= (1 << left) - 1
            while hits:
                column = start + lowest_bit(hits)
                hits &= hits - 1
                score, key = tile[row, column], keys[column]
                if key == query or not _beats(score, key, scores[slot, last], ids[slot, last], salt):
                    continue
                known = False
                for at in range(last + 1):
                    known |= ids[slot, at] == key
                if known:
                    continue
                at = last
                while at > 0 and _beats(score, key, scores[slot, at - 1], ids[slot, at - 1], salt):
                    scores[slot, at], ids[slot, at] = scores[slot, at - 1], ids[slot, at - 1]
                    at -= 1
                scores[slot, at], ids[slot, at] = score, key
