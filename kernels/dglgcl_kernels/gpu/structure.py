"""Rearrangements of a CSR pattern. torch's sorts, scans and searches are fast at these."""

import torch
from torch import Tensor

from ..compressed import CompressedRows
from ..memory import new_ids, offsets


def _ids(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, dtype=like.dtype, device=like.device)


def entry_rows(indptr: Tensor, out: Tensor) -> None:
    torch.searchsorted(indptr[1:], _ids(len(out), indptr), right=True, out_int32=True, out=out)


def counting_sort(keys: Tensor, payload: Tensor, indptr: Tensor, sorted_payload: Tensor, positions: Tensor) -> None:
    ordered, order = keys.sort(stable=True)
    torch.searchsorted(ordered, _ids(len(indptr), keys), out_int32=True, out=indptr)
    torch.index_select(payload, 0, positions.copy_(order), out=sorted_payload)


def select(pattern: CompressedRows, keep: Tensor, new_indptr: Tensor, new_indices: Tensor, positions: Tensor) -> None:
    kept = positions[:-1].copy_(keep.nonzero()[:, 0])
    torch.searchsorted(kept, pattern.indptr, out_int32=True, out=new_indptr)
    torch.index_select(pattern.indices, 0, kept, out=new_indices[:-1])


def row_entries(indptr: Tensor, rows: Tensor, new_indptr: Tensor, positions: Tensor) -> None:
    entry_rows(new_indptr, positions)
    shifts = indptr.index_select(0, rows) - new_indptr[:-1]
    torch.add(shifts.index_select(0, positions), _ids(len(positions), indptr), out=positions)


def union(first: CompressedRows, second: CompressedRows, first_at: Tensor, second_at: Tensor) -> tuple[Tensor, Tensor]:
    """A merge by binary search, which needs a fraction of a sort's memory."""
    own, other = (p.rows.long().mul_(first.num_columns).add_(p.indices) for p in (first, second))
    own_before = torch.searchsorted(own, other, out_int32=True)
    is_new = torch.searchsorted(own, other, right=True, out_int32=True) == own_before
    new_before = offsets(is_new)
    torch.add(own_before, new_before[:-1], out=second_at)
    torch.index_select(new_before, 0, torch.searchsorted(other, own, out_int32=True), out=first_at)
    del own, other
    first_at += _ids(len(first_at), first_at)
    indices = new_ids(first.num_entries + int(new_before[-1]), first.device)
    indices[first_at], indices[second_at] = first.indices, second.indices
    return first.indptr + new_before.index_select(0, second.indptr), indices
