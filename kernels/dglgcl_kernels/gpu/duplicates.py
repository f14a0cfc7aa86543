"""Find equal rows, and share the neighbours of one among its copies."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .hashing import mix
from .launch import launch, own_rows, row_spans

_ROWS, _VALUES = 32, 32


@triton.jit(do_not_specialize=["size"])
def _hash_rows(
    starts: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    grid_steps: tl.tensor,
    size: tl.tensor,
    SPARSE: tl.constexpr,
    ROUNDED: tl.constexpr,
    ROWS: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    rows, live = own_rows(size, ROWS)
    start, stop = row_spans(starts, rows, live)
    summed = tl.zeros((ROWS, VALUES), tl.uint64)
    for step in range(0, tl.max(stop - start).to(tl.int32), VALUES):
        at = start[:, None] + step + tl.arange(0, VALUES)[None, :]
        held = at < stop[:, None]
        value = tl.load(values + at, held, 0.0)
        code = tl.floor(value * grid_steps + 0.5).to(tl.int32) if ROUNDED else value.to(tl.int32, bitcast=True)
        column = tl.load(columns + at, held, 0) if SPARSE else at - start[:, None]
        summed += tl.where((code != 0) & (value != 0), mix(mix(column * 0, column), code), 0)
    tl.store(out + rows, tl.sum(summed, 1).to(tl.int64), live)


def hash_rows(starts: Tensor, columns: Tensor, values: Tensor, grid: float, out: Tensor) -> None:
    constants = {"SPARSE": len(columns) > 0, "ROUNDED": grid > 0, "ROWS": _ROWS, "VALUES": _VALUES}
    launch(_hash_rows, (triton.cdiv(len(out), _ROWS),), starts, columns, values, out, grid, len(out), **constants)


def spread_neighbors(starts: Tensor, members: Tensor, near_groups: Tensor, seed: int, out: Tensor) -> None:
    """A row takes the next members of its own group, in a ring, then members of the nearest groups."""
    sizes, at = starts.diff().long(), torch.arange(len(members), device=out.device)
    group = torch.searchsorted(starts[1:].long(), at, right=True)
    sources = torch.cat([group[:, None], near_groups[group]], 1)
    available = sizes[sources]
    available[:, 0] -= 1
    ends, places = available.cumsum(1), torch.arange(out.shape[1], device=out.device).repeat(len(at), 1)
    which = torch.searchsorted(ends, places, right=True)
    source, step = sources.gather(1, which), places - (ends - available).gather(1, which)
    scattered = (at + seed % 2**31) * 0x5851F42D4C957F2D >> 33
    offset = torch.where(which == 0, (at - starts[group] + 1)[:, None], scattered[:, None])
    out[members.long()] = members[starts[source] + (offset + step) % sizes[source]]
