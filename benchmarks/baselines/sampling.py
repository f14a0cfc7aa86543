"""Neighbourhoods from DGL's uniform sampler, for all three libraries: PyG's needs extras that PyPI does not have.

PyPI's DGL cannot sample on a GPU either, so there a few torch calls do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor

from .csr import Csr, Features, Layout, take_rows


@dataclass
class Sample:
    """The seeds come first in `nodes`, and `reached[h]` of them are within h hops. None stands for the whole graph."""

    graph: Csr
    """Its products estimate the whole graph's."""
    reached: list[int]
    nodes: Tensor | None = None
    entries: Tensor | None = None
    scales: Tensor | None = None

    @cached_property
    def _layouts(self) -> list[Layout]:
        whole = self.graph.layout
        return [whole] + [
            Layout(whole.starts[: rows + 1], whole.columns[: whole.starts[rows]], width)
            for rows, width in zip(self.reached[-3::-1], self.reached[-2::-1], strict=False)
        ]

    def blocks(self, matrix: Csr | None = None) -> list[Csr]:
        """What each layer uses of a matrix on this sample, from the input to the seeds."""
        matrix = matrix or self.graph
        if self.nodes is None:
            return [matrix] * (len(self.reached) - 1)
        return [matrix] + [Csr(layout, matrix.values[: len(layout.columns)]) for layout in self._layouts[1:]]

    def with_features(self, matrix: Csr, x: Features, width: int) -> tuple[list[Csr], Features]:
        """The blocks and their input. A first layer that aggregates before it widens reads the rows where they lie."""
        blocks = self.blocks(matrix)
        if self.nodes is None or isinstance(x, Csr) or width < x.shape[1]:
            return blocks, take_rows(x, self.nodes)
        layout = Layout(matrix.layout.starts, matrix.layout.at_columns(self.nodes), len(x))
        return [Csr(layout, matrix.values), *blocks[1:]], x


def _by_dgl(whole: Layout, nodes: Tensor, fanout: int) -> Tensor:
    if "sampled" not in whole.native:
        arrays = whole.starts, whole.columns, whole.columns[:0]
        whole.native["sampled"] = dgl.graph(("csc", arrays), num_nodes=whole.shape[0])
    return dgl.sampling.sample_neighbors(whole.native["sampled"], nodes, fanout).edata[dgl.EID]


def _by_torch(whole: Layout, nodes: Tensor, lengths: Tensor, counts: Tensor) -> Tensor:
    """Evenly spaced entries of each row, from a random start."""
    rows, starts = torch.repeat_interleave(counts.long()), (torch.rand_like(lengths.float()) * lengths).long()
    places = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]
    return whole.starts[nodes][rows] + (starts[rows] + places * lengths[rows] // counts[rows]) % lengths[rows]


def sample(graph: Csr, seeds: Tensor | None, fanouts: Sequence[int], drop: float = 0) -> Sample:
    """Less work than `NeighborSampler`: a node draws only once, and no dropped edge is followed."""
    whole, size = graph.layout, graph.shape[0]
    if seeds is None:
        return Sample(graph, [size] * (len(fanouts) + 1))
    if "degrees" not in whole.native:
        whole.native["degrees"] = whole.starts.diff()
    degrees, fronts, hops = whole.native["degrees"], [seeds.int()], []
    is_known = seeds.new_zeros(size, dtype=torch.bool).index_fill_(0, seeds.long(), True)
    for fanout in fanouts:
        lengths = degrees.index_select(0, fronts[-1])
        counts = lengths if fanout < 0 else lengths.clamp(max=fanout)
        entries = _by_dgl(whole, fronts[-1], fanout) if seeds.is_cpu else _by_torch(whole, fronts[-1], lengths, counts)
        layout = Layout(F.pad(counts.cumsum(0), (1, 0)), entries, len(whole.columns))
        hop = Csr(layout, layout.at_rows(lengths / counts)).dropout(drop)
        ends = hop.layout.at_columns(whole.columns)
        grown = is_known.index_fill(0, ends.long(), True)
        fronts.append((grown ^ is_known).nonzero()[:, 0].int())
        hops.append((hop.layout.starts.diff(), ends, hop.layout.columns, hop.values))
        is_known = grown
    nodes, (counts, ends, entries, scales) = torch.cat(fronts), map(torch.cat, zip(*hops, strict=True))
    local = nodes.new_empty(size).index_copy_(0, nodes.long(), torch.arange(len(nodes), device=nodes.device).int())
    layout = Layout(F.pad(counts.cumsum(0), (1, 0)), local.index_select(0, ends), len(nodes))
    reached = torch.tensor([len(front) for front in fronts]).cumsum(0).tolist()
    return Sample(Csr(layout, graph.values.index_select(0, entries) * scales), reached, nodes, entries, scales)
