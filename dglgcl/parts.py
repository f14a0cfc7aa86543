"""Encoders, losses, augmentations and a sampler for your own training loop. They take and give DGL's own objects."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl import augment, encoders
from dglgcl._graph import dgl, edges_of, from_block, gcn_operator, to_adjacency, to_block, to_dgl
from dglgcl._inputs import row_numbers
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import GIN as _GIN
from dglgcl.encoders import Activation, Layer, ProjectionHead
from dglgcl_kernels import Sampler, SparseMatrix, channel_loss, contrastive_loss, keep_mask

__all__ = [
    "GCN",
    "GIN",
    "Convolutions",
    "NeighborSampler",
    "ProjectionHead",
    "channel_loss",
    "contrastive_loss",
    "drop_edges",
    "mask_features",
    "normalize",
]


def _draws(seed: int | None) -> Draws:
    """Without a seed, torch's generator decides, as it does for the rest of your loop."""
    return Draws(int(torch.randint(2**62, ())) if seed is None else seed, "parts")


def _check_rate(rate: float) -> None:
    if not 0 <= rate < 1:
        raise InputError(f"rate must be at least 0 and below 1, not {rate}")


def normalize(graph: dgl.DGLGraph, self_weight: float = 0.0) -> dgl.DGLGraph:
    """The graph that our methods propagate on: undirected, with loops, and with normalised weights in edata["w"]."""
    operator = gcn_operator(to_adjacency(graph), self_weight)
    return to_dgl(operator.pattern, operator.values)


def mask_features(x: Tensor, rate: float, seed: int | None = None) -> Tensor:
    """Zeroes a share of the columns."""
    _check_rate(rate)
    kept = augment.kept_columns(x.shape[1], rate, _draws(seed)).to(x.device)
    return x * x.new_zeros(x.shape[1]).index_fill_(0, kept, 1)


def drop_edges(graph: dgl.DGLGraph, rate: float, seed: int | None = None) -> dgl.DGLGraph:
    """A graph or block without a share of its edges. Weights in edata["w"] grow by 1 / (1 - rate)."""
    _check_rate(rate)
    keep, (sources, targets) = keep_mask(graph.num_edges(), rate, _draws(seed).seed()).to(graph.device), edges_of(graph)
    ends = sources[keep], targets[keep]
    if graph.is_block:
        thinned = dgl.create_block(ends, graph.num_src_nodes(), graph.num_dst_nodes())
    else:
        thinned = dgl.graph(ends, num_nodes=graph.num_nodes())
    thinned.srcdata.update(graph.srcdata)
    thinned.dstdata.update(graph.dstdata)
    thinned.edata.update(
        {name: rows[keep] / (1 - rate) if name == "w" else rows[keep] for name, rows in graph.edata.items()}
    )
    return thinned


def _matrix(graph: dgl.DGLGraph, device: torch.device) -> SparseMatrix:
    pattern, edges = from_block(graph)
    if "w" not in graph.edata:  # The mean over a node's edges, which a uniform sample estimates.
        return SparseMatrix(pattern, (1 / pattern.indptr.diff().float()).index_select(0, pattern.rows)).to(device)
    return SparseMatrix(pattern, graph.edata["w"].float().view(-1).index_select(0, edges)).to(device)


class _OnBlocks(nn.Module):
    """Called as module(blocks, x), with a block for each layer or one graph for all. Edges weigh edata["w"]."""

    def __init__(self, encoder: encoders.Encoder) -> None:
        super().__init__()
        self.encoder = encoder.float()

    def _matrices(self, blocks: Any, x: Tensor) -> list[SparseMatrix]:
        if isinstance(blocks, dgl.DGLGraph):
            matrices = [_matrix(blocks, x.device)] * self.encoder.hops
        else:
            matrices = [_matrix(block, x.device) for block in blocks]
        if len(matrices) != self.encoder.hops or matrices[0].shape[1] != len(x):
            raise InputError(f"this encoder needs {self.encoder.hops} blocks, and a row of x for each input node")
        return matrices


class GCN(_OnBlocks):
    """SUBLIME's encoder. `widths` go from the input to the output."""

    def __init__(self, widths: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__(encoders.GCN(widths, dropout))

    def forward(self, blocks: Any, x: Tensor) -> Tensor:
        return self.encoder(self._matrices(blocks, x), x.float(), _draws(None) if self.training else None)


class Convolutions(_OnBlocks):
    """FT-GCL's encoder, of GCN, single-head GAT or GraphSAGE layers."""

    def __init__(self, widths: Sequence[int], kind: Layer = "gcn", activation: Activation = "elu") -> None:
        if kind not in ("gcn", "gat", "sage") or activation not in ("elu", "prelu"):
            raise InputError(f"kind is gcn, gat or sage, and activation elu or prelu, not {kind!r} and {activation!r}")
        super().__init__(encoders.ConvolutionStack(kind, widths, activation, "orthogonal"))

    def forward(self, blocks: Any, x: Tensor) -> Tensor:
        return self.encoder(self._matrices(blocks, x), x.float())


class GIN(_OnBlocks):
    """AutoGCL's encoder. In `eval` mode, its batch norm uses the statistics of the last batch in `train` mode."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(_GIN(widths, widths[1]))

    def forward(self, blocks: Any, x: Tensor) -> Tensor:
        return self.encoder(self._matrices(blocks, x), x.float())[-1]


class NeighborSampler(dgl.dataloading.Sampler):
    """Draws fanouts[h] edges at hop h from the seeds, in proportion to edata["w"], and -1 for all.

    The blocks' edata["w"] is rescaled, so that a layer on them estimates the layer on the whole graph.
    """

    def __init__(self, fanouts: Sequence[int]) -> None:
        super().__init__()
        if not len(fanouts) or any(fanout < 1 and fanout != -1 for fanout in fanouts):
            raise InputError(f"fanouts must be counts, or -1 for all, not {fanouts}")
        self.fanouts = tuple(fanouts)
        self._prepared: tuple[dgl.DGLGraph, SparseMatrix, list[Sampler]] | None = None

    def sample(self, graph: dgl.DGLGraph, seeds: Any, seed: int | None = None) -> tuple[Tensor, Tensor, list[Any]]:
        """The input nodes, the seeds and the blocks, as DGL gives them. The graph must not change between calls."""
        if (prepared := self._prepared) is None or graph is not prepared[0]:
            prepared = self._prepared = graph, _matrix(graph, torch.device("cpu")), []
        _, whole, idle = prepared
        ids = row_numbers(seeds, graph.num_nodes(), "seeds")
        if len(ids.unique()) < len(ids):
            raise InputError("seeds must be distinct")
        try:
            sampler = idle.pop()  # Each thread needs one of its own, which has a table of the graph's size.
        except IndexError:
            sampler = Sampler(graph.num_nodes())
        around = sampler.sample(whole, ids, self.fanouts, _draws(seed).seed())
        idle.append(sampler)
        assert around.nodes is not None
        nodes, blocks = around.nodes.to(graph.idtype), [to_block(block) for block in around.blocks_of(whole)]
        for block in blocks:
            block.srcdata[dgl.NID], block.dstdata[dgl.NID] = (
                nodes[: block.num_src_nodes()],
                nodes[: block.num_dst_nodes()],
            )
        return nodes, nodes[: len(ids)], blocks
