"""Seeded neighbour sampling.

If the size of a sample depends on what is drawn, the host waits for a GPU at every hop. So a padded sample has
room for the most that it could hold, and padding fills the rest: entries with a scale of zero, and copies of
node 0 that no real entry points at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .dispatch import backend
from .gathering import gather
from .matrix import SparseMatrix, floats, sent
from .memory import MAX_INT32, even_offsets, new_ids, offsets
from .pattern import Pattern
from .rescaled import Rescaled

_PADDED_UP_TO = 2**22  # Slots in a hop. Past that, the wait costs less than the padding.


@dataclass(frozen=True)
class Neighborhood:
    """What some seeds receive from, over several hops, under local ids.

    `nodes` lists the seeds and then the new nodes of each hop; `reached[h]` of them are within h hops.
    Each node but those of the last hop has a row in `pattern`, and the first reached[h] rows hold ends[h] entries.
    Entry e is entry `entries[e]` of the whole graph, and `scales[e]` is one over its chance of being drawn.
    For the whole graph, `nodes`, `entries` and `scales` are None. A `Rescaled` graph has no entries to point at, so its
    sample has their `values` instead.
    """

    pattern: Pattern
    reached: Sequence[int] = ()
    ends: Sequence[int] = ()
    nodes: Tensor | None = None
    entries: Tensor | None = None
    scales: Tensor | None = None
    values: Tensor | None = None

    @staticmethod
    def whole(pattern: Pattern, hops: int) -> "Neighborhood":
        return Neighborhood(pattern, [pattern.num_rows] * (hops + 1), [pattern.num_entries] * hops)

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Neighborhood":
        arrays = (None if one is None else move(one) for one in (self.nodes, self.entries, self.scales, self.values))
        return Neighborhood(self.pattern.moved(move), self.reached, self.ends, *arrays)

    def of_entries(self, values: Tensor) -> Tensor:
        return values if self.entries is None else gather(values, self.entries)

    def without_padding(self, values: Tensor) -> SparseMatrix:
        """From values on the sampled entries, the matrix of those that were really drawn."""
        return SparseMatrix(self.pattern, values if self.scales is None else values * (self.scales > 0))

    def estimate(self, values: Tensor) -> SparseMatrix:
        """From values on the sampled entries, a matrix whose products are unbiased for the whole graph's."""
        return SparseMatrix(self.pattern, values if self.scales is None else values * self.scales)

    def blocks(self, matrix: SparseMatrix) -> list[SparseMatrix]:
        """The part of a matrix on this sample that each layer uses, from the input layer to the seeds."""
        hops = zip(self.reached[:-1], self.reached[1:], self.ends, strict=True)
        return [matrix.corner(*sizes) for sizes in hops][::-1]

    def estimate_of(self, graph: SparseMatrix) -> SparseMatrix:
        """Of the graph that was sampled."""
        return self.estimate(self.of_entries(graph.values) if self.values is None else self.values)

    def blocks_of(self, graph: SparseMatrix) -> list[SparseMatrix]:
        return self.blocks(self.estimate_of(graph))


def _pick(graph: SparseMatrix, rows: Tensor, slots: Tensor, size: int, seed: int, drop: float) -> tuple[Tensor, Tensor]:
    positions, scales = graph.pattern.indptr.new_zeros(size), graph.values.new_zeros(size)
    arguments = graph.pattern.indptr, floats(graph.values), rows, seed, float(drop), slots
    backend.pick_entries(*arguments, positions, scales)
    return positions, scales


def sample_entries(
    graph: SparseMatrix, rows: Tensor, fanout: int, seed: int, drop: float = 0.0
) -> tuple[Pattern, Tensor, Tensor]:
    """At most `fanout` distinct entries of each row (-1 for all), with chances in proportion to their values.

    Each is then dropped with chance `drop`. Returns the pattern of the rest, their positions in `graph`,
    and one over their chances. Row -1 counts as empty.
    """
    whole, rows = graph.pattern, rows.int().contiguous()
    lengths = whole.row_lengths(rows.clamp(min=0)) * (rows >= 0)
    slots = offsets(lengths if fanout < 0 else lengths.clamp(max=fanout))
    positions, scales = _pick(graph, rows, slots, int(slots[-1]), seed, drop)
    drawn, used = Pattern(slots, positions, whole.num_entries).select(scales > 0)
    pattern = Pattern(drawn.indptr, gather(whole.indices, drawn.indices), whole.num_columns)
    return pattern, drawn.indices, gather(scales, used)


def _rescaled_entries(
    graph: SparseMatrix, rows: Tensor, fanout: int, seed: int, drop: float
) -> tuple[Pattern, Tensor, Tensor]:
    """With values in place of positions."""
    some = graph.take_rows(rows)
    pattern, positions, scales = sample_entries(some, torch.arange(len(rows), dtype=torch.int32), fanout, seed, drop)
    return pattern, gather(some.values, positions), scales


def _padded_entries(
    graph: SparseMatrix, rows: Tensor, fanout: int, seed: int, drop: float
) -> tuple[Pattern, Tensor, Tensor]:
    if not graph.pattern.num_entries or not 0 < len(rows) * fanout <= _PADDED_UP_TO:
        return sample_entries(graph, rows, fanout, seed, drop)
    slots = even_offsets(len(rows), fanout, rows.device)
    positions, scales = _pick(graph, rows, slots, len(rows) * fanout, seed, drop)
    neighbors = graph.pattern.indices.index_select(0, positions).masked_fill_(scales == 0, -1)
    return Pattern(slots, neighbors, graph.shape[1]), positions, scales


class Sampler:
    """Samples graphs of `num_nodes` nodes, in time that depends on the sample alone. Not for concurrent use.

    With `may_pad`, samples on a GPU are padded.
    """

    def __init__(self, num_nodes: int, device: torch.device | None = None, may_pad: bool = False) -> None:
        self._local_id = torch.full((num_nodes,), MAX_INT32, dtype=torch.int32, device=device)
        self._pads = may_pad and not self._local_id.is_cpu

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
            return Neighborhood.whole(graph.pattern, len(fanouts))
        nodes, reached, ends, hops = seeds.int(), [0, len(seeds)], [0], []
        is_rescaled = isinstance(graph, Rescaled)
        draw = _rescaled_entries if is_rescaled else _padded_entries if self._pads else sample_entries
        for hop, fanout in enumerate(fanouts):
            drawn, entries, scales = draw(graph, nodes[reached[-2] :].contiguous(), fanout, seed ^ hop, drop)
            nodes = torch.cat([nodes, new_ids(drawn.num_entries, nodes.device)])
            nodes = nodes[: backend.relabel(nodes, reached[-1], drawn.indices, self._local_id)]
            nodes = nodes if self._pads or nodes.is_cpu else nodes[nodes >= 0]
            reached.append(len(nodes))
            hops.append((drawn.indptr[1:] + ends[-1] if hop else drawn.indptr, drawn.indices, entries, scales))
            ends.append(ends[-1] + drawn.num_entries)
        indptr, columns, entries, scales = (torch.cat(parts) for parts in zip(*hops, strict=True))
        pattern = Pattern(indptr, columns, len(nodes))
        arrays = (None, scales, entries) if is_rescaled else (entries, scales, None)
        return Neighborhood(pattern, reached[1:], ends[1:], nodes.clamp_(min=0), *arrays)


class HostSampler(Sampler):
    """Samples a host copy of one graph, and sends the result on. It needs no padding, which batch norm would count."""

    def __init__(self, graph: SparseMatrix) -> None:
        super().__init__(len(graph), torch.device("cpu"))
        self._copy = graph.to("cpu")

    def sample(
        self, graph: SparseMatrix, seeds: Tensor | None, fanouts: Sequence[int], seed: int, drop: float = 0.0
    ) -> Neighborhood:
        """`graph` is the one that it was made for. Seeds on the host spare it a wait."""
        if seeds is None:
            return Neighborhood.whole(graph.pattern, len(fanouts))
        around = super().sample(self._copy, seeds.cpu(), fanouts, seed, drop)
        return around.moved(lambda tensor: sent(tensor, graph.device))
