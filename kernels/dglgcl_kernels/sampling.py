"""Seeded neighbour sampling."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .cpu import sampling as cpu
from .matrix import SparseMatrix, floats
from .pattern import Pattern, new_ids, offsets


@dataclass(frozen=True)
class Neighborhood:
    """What some seeds receive from, over several hops, under local ids.

    `nodes` lists the seeds and then the new nodes of each hop; `reached[h]` of them are within h hops.
    Each node but those of the last hop has a row in `pattern`. Entry e is entry `entries[e]` of the whole
    graph, and `scales[e]` is one over its chance of being drawn. For the whole graph these three are None.
    """

    pattern: Pattern
    reached: list[int]
    nodes: Tensor | None = None
    entries: Tensor | None = None
    scales: Tensor | None = None

    def of_entries(self, values: Tensor) -> Tensor:
        return values if self.entries is None else values.index_select(0, self.entries)

    def estimate(self, values: Tensor) -> SparseMatrix:
        """From values on the sampled entries, a matrix whose products are unbiased for the whole graph's."""
        return SparseMatrix(self.pattern, values if self.scales is None else values * self.scales)


def sample_entries(
    graph: SparseMatrix, rows: Tensor, fanout: int, seed: int, drop: float = 0.0
) -> tuple[Pattern, Tensor, Tensor]:
    """At most `fanout` distinct entries of each row (-1 for all), with chances in proportion to their values.

    Each is then dropped with chance `drop`. Returns the pattern of the rest, their positions in `graph`,
    and one over their chances.
    """
    whole = graph.pattern
    lengths = whole.row_lengths(rows)
    slots = offsets(lengths if fanout < 0 else lengths.clamp(max=fanout))
    positions, scales = new_ids(int(slots[-1])), torch.zeros(int(slots[-1]))
    rows = rows.int().contiguous()
    cpu.pick_entries(whole.indptr, floats(graph.values), rows, seed, float(drop), slots, positions, scales)
    drawn, used = Pattern(slots, positions, whole.num_entries).select(scales > 0)
    pattern = Pattern(drawn.indptr, whole.indices.index_select(0, drawn.indices), whole.num_columns)
    return pattern, drawn.indices, scales.index_select(0, used)


class Sampler:
    """Samples graphs of `num_nodes` nodes, in time that depends on the sample alone. Not for concurrent use."""

    def __init__(self, num_nodes: int) -> None:
        self._local_id = torch.full((num_nodes,), -1, dtype=torch.int32)

    def sample(
        self, graph: SparseMatrix, seeds: Tensor | None, fanouts: Sequence[int], seed: int, drop: float = 0.0
    ) -> Neighborhood:
        """Grow from distinct `seeds`, drawing fanouts[h] neighbours at hop h. `None` gives the whole graph.

        `drop` is edge dropping within a sample: it comes before the next hop, so no dropped edge is followed.
        """
        size = len(self._local_id)
        if graph.shape != (size, size):
            raise ValueError(f"this sampler is for {size} nodes, not for a graph of shape {graph.shape}")
        if seeds is None:
            return Neighborhood(graph.pattern, [size] * (len(fanouts) + 1))
        nodes, reached, hops = seeds.int(), [0, len(seeds)], []
        for hop, fanout in enumerate(fanouts):
            drawn, entries, scales = sample_entries(graph, nodes[reached[-2] :], fanout, seed ^ hop, drop)
            nodes = torch.cat([nodes, new_ids(drawn.num_entries)])
            reached.append(cpu.relabel(nodes, reached[-1], drawn.indices, self._local_id))
            nodes = nodes[: reached[-1]]
            hops.append((drawn.indptr.diff(), drawn.indices, entries, scales))
        lengths, columns, entries, scales = (torch.cat(parts) for parts in zip(*hops, strict=True))
        return Neighborhood(Pattern(offsets(lengths), columns, len(nodes)), reached[1:], nodes, entries, scales)
