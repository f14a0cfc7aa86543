"""Each row's best keys. Short lists of dense rows stay in registers while the products go by."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .hashing import mix
from .launch import block_range, cells, inner_products, launch, tile_of_block, tile_width, tiles_of_blocks

_ROWS = 64
_LOWEST, _HIGHEST = tl.constexpr(-(2**63)), tl.constexpr(2**63 - 1)
_SCRAMBLE, _UNSCRAMBLE = tl.constexpr(0x9E3779B9), tl.constexpr(pow(0x9E3779B9, -1, 2**32))


@triton.jit
def _ordered(bits: tl.tensor) -> tl.tensor:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return tl.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


@triton.jit
def _rank(scores: tl.tensor, keys: tl.tensor, salts: tl.tensor) -> tl.tensor:
    """The score, above a reversible scramble of the key. Ties then go to other keys in each row, and make no hubs."""
    scrambled = keys.to(tl.uint32) * _SCRAMBLE + salts
    return (_ordered(scores.to(tl.int32, bitcast=True)).to(tl.int64) << 32) | scrambled.to(tl.int64)


@triton.jit(do_not_specialize=["num_queries", "num_keys", "blocks", "seed", "k"])
def _search(
    vectors: tl.tensor,
    bias: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    slots: tl.tensor,
    scores: tl.tensor,
    ids: tl.tensor,
    num_queries: tl.tensor,
    num_keys: tl.tensor,
    blocks: tl.tensor,
    seed: tl.int64,
    k: tl.tensor,
    BIASED: tl.constexpr,
    PLACES: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    block, at, live = tile_of_block(num_queries, blocks, ROWS)
    asking, places = tl.load(queries + at, live, 0), tl.arange(0, PLACES)
    salts, lists = mix(seed, asking).to(tl.uint32)[:, None], cells(tl.load(slots + at, live, 0), places, k)
    used = live[:, None] & (places < k)[None, :]
    best = tl.where(used, _rank(tl.load(scores + lists, used, 0.0), tl.load(ids + lists, used, 0), salts), _HIGHEST)
    worst = tl.min(best, 1)
    start, stop = block_range(num_keys, block, blocks)
    for first in range(start, stop, ROWS):
        held = first + tl.arange(0, ROWS) < stop
        offered = tl.load(keys + first + tl.arange(0, ROWS), held, 0)
        tile = inner_products(vectors, asking, live, offered, held, WIDTH, DEPTH)
        if BIASED:
            tile += tl.load(bias + offered)[None, :]
        allowed = held[None, :] & (offered[None, :] != asking[:, None]) & (tile > float("-inf"))
        ranks = tl.where(allowed, _rank(tile, offered[None, :], salts), _LOWEST)
        top = tl.max(ranks, 1)
        while tl.max((top > worst).to(tl.int32)) > 0:
            known = tl.max((used & (best.to(tl.int32) == top.to(tl.int32)[:, None])).to(tl.int32), 1)
            leaving = tl.min(tl.where(best == worst[:, None], places[None, :], PLACES), 1)
            taken = ((top > worst) & (known == 0))[:, None] & (places[None, :] == leaving[:, None])
            best = tl.where(taken, top[:, None], best)
            ranks = tl.where(ranks == top[:, None], _LOWEST, ranks)
            worst, top = tl.min(best, 1), tl.max(ranks, 1)
    best = tl.sort(tl.where(used, best, _LOWEST), 1, descending=True)
    tl.store(scores + lists, _ordered((best >> 32).to(tl.int32)).to(tl.float32, bitcast=True), used)
    tl.store(ids + lists, ((best.to(tl.uint32) - salts) * _UNSCRAMBLE).to(tl.int32), used)


def search(
    vectors: Tensor,
    bias: Tensor | None,
    queries: Tensor,
    keys: Tensor,
    slots: Tensor,
    blocks: int,
    seed: int,
    scores: Tensor,
    ids: Tensor,
) -> None:
    """Queries and keys are each cut into `blocks`, and a query sees the keys of its own block."""
    width, k = vectors.shape[1], ids.shape[1]
    arrays = vectors, scores if bias is None else bias, queries, keys, slots, scores, ids
    sizes = {
        "PLACES": max(16, triton.next_power_of_2(k)),
        "WIDTH": width,
        "ROWS": _ROWS,
        "DEPTH": tile_width(width, 32),
    }
    grid = (tiles_of_blocks(len(queries), blocks, _ROWS),)
    launch(_search, grid, *arrays, len(queries), len(keys), blocks, seed, k, BIASED=bias is not None, **sizes)


def merge_tile(
    tile: Tensor, queries: Tensor, keys: Tensor, slots: Tensor, seed: int, scores: Tensor, ids: Tensor
) -> None:
    """For long lists and sparse rows, torch's top-k does the selection. Each query may have its own row of `keys`."""
    k, slots = ids.shape[1], slots.long()
    salts = (queries.long()[:, None] + seed % 2**31) * 0x5851F42D4C957F2D >> 32

    def best_of(values: Tensor, names: Tensor) -> tuple[Tensor, Tensor]:
        bits = values.view(torch.int32).long()
        ties = (names ^ salts) * 0x2545F4914F6CDD1D >> 32 & 0xFFFFFFFF
        chosen = (torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits) << 32 | ties).topk(min(k, values.shape[1])).indices
        return values.gather(1, chosen), names.expand(values.shape).gather(1, chosen)

    offered, offered_ids = best_of(tile.masked_fill_(tile.isnan() | (queries[:, None] == keys), -torch.inf), keys)
    names, order = torch.cat([ids[slots], offered_ids], 1).sort(dim=1, stable=True)
    values = torch.cat([scores[slots], offered], 1).gather(1, order)
    values[:, 1:].masked_fill_(names[:, 1:] == names[:, :-1], -torch.inf)
    values, names = best_of(values, names)
    scores[slots], ids[slots] = values, names.masked_fill_(values == -torch.inf, -1)
