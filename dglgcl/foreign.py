"""A user's encoder or DGL sampler, in the form that the methods take."""

import copy
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, Neighborhood, Pattern, Sampler, SparseMatrix, keep_mask

from ._dgl import dgl
from .encoders import Allocate, Encoder
from .errors import InputError
from .graphs import from_block, to_block, to_dgl
from .randomness import Draws, seeded_initialization


def describe_part(part: Any) -> str | None:
    """Enough to tell another part from the one that a checkpoint was trained with."""
    if isinstance(part, nn.Module):
        return f"{type(part).__name__}{[tuple(weight.shape) for weight in part.parameters()]}"
    return None if part is None else f"{type(part).__name__}{getattr(part, 'fanouts', '')}"


class ForeignEncoder(Encoder):
    """A copy of a module that is called as module(blocks, x), with DGL blocks that have weights in edata["w"]."""

    def __init__(self, module: nn.Module, inputs: int, outputs: int, hops: int) -> None:
        super().__init__()
        self.module, self.inputs, self.outputs, self.hops = copy.deepcopy(module), inputs, outputs, hops

    def forward(
        self, blocks: Sequence[SparseMatrix], x: Matrix, draws: Draws | None = None, columns: Tensor | None = None
    ) -> Tensor:
        x = x.to_dense()
        if columns is not None:
            x = x.new_zeros(len(x), self.inputs).index_copy_(1, columns, x)
        with seeded_initialization(draws.seed() if draws else 0):  # Its dropout uses torch's generator.
            rows = self.module([to_block(block) for block in blocks], x)
        if rows.shape != (wanted := (len(blocks[-1]), self.outputs)):
            raise InputError(
                f"the encoder gave {tuple(rows.shape)} for {self.hops} blocks, where {wanted} is needed; "
                "set out_dim to its width, and num_layers to its depth"
            )
        return rows

    @torch.no_grad()
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, allocate: Allocate | None = None) -> Tensor:
        return self.eval()(blocks, x)


class ForeignSampler(Sampler):
    """A node keeps the edges of the first hop that reaches it, and each stands for an equal share of its row."""

    def __init__(self, sampler: Any) -> None:
        self._sampler, self._graphs = sampler, WeakKeyDictionary[Pattern, dgl.DGLGraph]()

    @staticmethod
    def checked(sampler: Any) -> Any:
        if not isinstance(sampler, dgl.dataloading.BlockSampler):
            raise InputError(f"sampler must be a DGL BlockSampler, such as NeighborSampler, not {sampler!r}")
        return sampler

    def sample(
        self, graph: SparseMatrix, seeds: Tensor | None, fanouts: Sequence[int], seed: int, drop: float = 0.0
    ) -> Neighborhood:
        whole = graph.pattern
        if seeds is None:
            return Neighborhood.whole(whole, len(fanouts))
        if whole not in self._graphs:
            self._graphs[whole] = to_dgl(whole)
        blocks = self._sampler.sample_blocks(self._graphs[whole], seeds.cpu().long())[2][::-1][: len(fanouts)]
        if len(blocks) < len(fanouts):
            raise InputError(f"the sampler gives {len(blocks)} blocks, and this model needs {len(fanouts)}")
        reached, hops = [len(seeds), *(block.num_src_nodes() for block in blocks)], []
        for block, known in zip(blocks, [0, *reached], strict=False):
            pattern, edges = from_block(block)
            new = pattern.rows >= known
            hops.append(torch.stack([pattern.rows[new], pattern.indices[new], block.edata[dgl.EID][edges[new]]]))
        rows, columns, entries = (drawn := torch.cat(hops, 1))[:, drawn[2].argsort()].int().to(graph.device)
        pattern, order = Pattern.from_pairs(rows, columns, (reached[-2], reached[-1]))
        nodes = blocks[-1].srcdata[dgl.NID].int().to(graph.device)
        scales = (whole.row_lengths(nodes[: reached[-2]]) / pattern.indptr.diff()).index_select(0, pattern.rows)
        scales *= keep_mask(len(scales), drop, seed, graph.device) / (1 - drop)
        return Neighborhood(pattern, reached, pattern.indptr[reached[:-1]].tolist(), nodes, entries[order], scales)
