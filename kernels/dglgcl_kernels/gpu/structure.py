"""Rearrangements of a CSR pattern. torch's sorts, scans and searches are fast at these."""

import torch
from torch import Tensor

from ..memory import offsets
from ..pattern import Pattern


def _ids(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, dtype=like.dtype, device=like.device)


def entry_rows(indptr: Tensor, out: Tensor) -> None:
    torch.searchsorted(indptr[1:], _ids(len(out), indptr), right=True, out_int32=True, out=out)


def counting_sort(keys: Tensor, payload: Tensor, indptr: Tensor, sorted_payload: Tensor, positions: Tensor) -> None:
    ordered, order = keys.sort(stable=True)
    torch.searchsorted(ordered, _ids(len(indptr), keys), out_int32=True, out=indptr)
    torch.index_select(payload, 0, positions.copy_(order), out=sorted_payload)


def select(pattern: Pattern, keep: Tensor, new_indptr: Tensor, new_indices: Tensor, positions: Tensor) -> None:
    kept = positions[:-1].copy_(keep.nonzero()[:, 0])
    torch.searchsorted(kept, pattern.indptr, out_int32=True, out=new_indptr)
    torch.index_select(pattern.indices, 0, kept, out=new_indices[:-1])


def row_entries(indptr: Tensor, rows: Tensor, new_indptr: Tensor, positions: Tensor) -> None:
    entry_rows(new_indptr, positions)
    shifts = indptr.index_select(0, rows) - new_indptr[:-1]
    torch.add(shifts.index_select(0, positions), _ids(len(positions), indptr), out=positions)


def union(first: Pattern, second: Pattern, first_at: Tensor, second_at: Tensor) -> tuple[Tensor, Tensor]:
    width = first.num_columns
    pairs, places = torch.cat([p.rows.long() * width + p.indices for p in (first, second)]).unique(return_inverse=True)
    first_at.copy_(places[: len(first_at)])
    second_at.copy_(places[len(first_at) :])
    return offsets(torch.searchsorted(pairs, _ids(first.num_rows + 1, pairs) * width).diff()), (pairs % width).int()
