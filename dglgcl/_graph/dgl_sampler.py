"""A user's DGL sampler, in the form that the methods take."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from dglgcl._utils.errors import InputError
from dglgcl_kernels import Neighborhood, Pattern, Sampler, SparseMatrix, keep_mask

from . import dgl
from .adjacency import from_block, to_dgl


class DglSampler(Sampler):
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
        scales = (whole.row_lengths(nodes[: reached[-2]]) / pattern.indptr.diff().float()).index_select(0, pattern.rows)
        scales *= keep_mask(len(scales), drop, seed, graph.device).float() / (1 - drop)
        return Neighborhood(pattern, reached, pattern.indptr[reached[:-1]].tolist(), nodes, entries[order], scales)
