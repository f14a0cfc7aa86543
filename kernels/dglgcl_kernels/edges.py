"""From a list of edges to a symmetric pattern, in bounded memory."""

import torch
from torch import Tensor

from .cpu import edges
from .memory import new_ids, offsets
from .pattern import Pattern


def symmetric_pattern(sources: Tensor, targets: Tensor, size: int, entries_at_once: int) -> Pattern:
    """Both directions of each edge, once and without loops. It trusts the ids, which are on the CPU.

    Each pass reads the edges in order, and writes at random only within its own rows, of about `entries_at_once`.
    """
    lengths = torch.zeros(size, dtype=torch.int64)
    edges.count_ends(sources, targets, lengths)
    starts = offsets(lengths).long()
    indices, cursors, first, filled = new_ids(int(starts[-1]), sources.device), starts.clone(), 0, 0
    while first < size:
        stop = max(first + 1, int(torch.searchsorted(starts, starts[first] + entries_at_once, right=True)) - 1)
        edges.place_ends(sources, targets, starts[first : stop + 1], first, cursors, indices)
        edges.sort_distinct(starts[first : stop + 1], indices, lengths[first:stop])
        filled, first = edges.close_gaps(starts[first:stop], lengths[first:stop], indices, filled), stop
    return Pattern(offsets(lengths), indices[:filled], size, symmetric=True)
