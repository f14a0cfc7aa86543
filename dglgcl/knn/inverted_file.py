"""Approximate search in an inverted file, which FAISS's GPU index or the tiled top-k scans.

FAISS reads a cell again for each query, which is slow on the CPU and, with many probes, on a GPU. In the tiled scan
all the queries that probe a cell share a matrix product.
"""

import math

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Pattern, SparseMatrix, TopK, spmm

from ..progress import task
from ..randomness import Draws
from . import faiss_gpu
from .cells import DeviceCells, FaissCells
from .engines import record_search
from .space import SPARE, Space

TARGET_RECALL = 0.95
_PLANNED_RECALL = 0.965  # The margin covers the error of a sample.
_SAMPLE = 1000
_SKETCH_WIDTH = 256
_PROBES_AT_ONCE = 2**23
_GPU_GAIN = 16  # A cell needs many queries to fill a GPU.
_FAISS_PROBES_UP_TO = 64
_WORTHWHILE_SHARE = 0.5


class _InvertedFile:
    def __init__(self, vectors: Matrix, draws: Draws) -> None:
        if isinstance(vectors, SparseMatrix):  # k-means needs dense rows. Only the cells come from this sketch.
            vectors = spmm(vectors, draws.normal(vectors.shape[1], _SKETCH_WIDTH).to(vectors.device))
        self._points, self.num_cells = vectors, min(len(vectors), int(1.5 * math.sqrt(len(vectors))))
        self._cells = (FaissCells if vectors.is_cpu else DeviceCells)(vectors, self.num_cells, draws)
        everyone = torch.arange(len(vectors), device=vectors.device)
        self.cell_of = torch.cat([self.nearest_cells(rows, 1)[:, 0] for rows in everyone.split(2**16)])
        self.members = Pattern.from_pairs(self.cell_of, everyone, (self.num_cells, len(vectors)))[0]

    def nearest_cells(self, rows: Tensor, count: int) -> Tensor:
        return self._cells.nearest(self._points[rows], count)

    def probes_needed(self, rows: Tensor, true_ids: Tensor) -> int:
        """How far down their lists of cells these rows must go to meet enough of their true neighbours."""
        ranks = self.nearest_cells(rows, self.num_cells).argsort(1).gather(1, self.cell_of[true_ids])
        return int(ranks.view(-1).kthvalue(math.ceil(_PLANNED_RECALL * ranks.numel())).values) + 1

    def scan(self, space: Space, best: TopK, first_probe: int, probes: int) -> TopK:
        """`best` holds what the cells before `first_probe` gave."""
        k = best.ids.shape[1]
        if (
            isinstance(self._cells, DeviceCells)
            and probes <= _FAISS_PROBES_UP_TO
            and faiss_gpu.usable(space.vectors, k + SPARE)
        ):
            record_search("FAISS GPU, inverted file")
            index = faiss_gpu.GpuIndex(self._points, self._cells.centroids)
            return space.ranked(index.search(k + SPARE, self.members.indices, probes), k)[0]
        record_search("tiled top-k, inverted file")
        at_once = _PROBES_AT_ONCE * (1 if best.ids.is_cpu else _GPU_GAIN)
        keys_by_cell = _split_rows(self.members)
        with task("Approximate neighbours", len(self.cell_of) * (probes - first_probe)) as advance:
            for rows in self.members.indices.split(max(1, at_once // probes)):
                cells = self.nearest_cells(rows, probes)[:, first_probe:]
                askers = rows.repeat_interleave(cells.shape[1])
                by_cell = Pattern.from_pairs(cells.reshape(-1), askers, (self.num_cells, len(self.cell_of)))[0]
                for queries, keys in zip(_split_rows(by_cell), keys_by_cell, strict=True):
                    space.offer(best, queries, keys)
                    advance(len(queries))
        return best


def _split_rows(pattern: Pattern) -> tuple[Tensor, ...]:
    return pattern.indices.split(pattern.indptr.diff().tolist())


def search_cells(space: Space, k: int, draws: Draws) -> tuple[TopK, float]:
    """One sample plans the number of probes and another checks the result. Also returns that recall."""
    size, device = len(space.vectors), space.vectors.device
    index = _InvertedFile(space.vectors, draws)
    sample = draws.subset(size, 2 * _SAMPLE).to(device)
    truth, half = space.search_all(sample, k), len(sample) // 2
    best, done, probes = TopK.empty(size, k, device), 0, index.probes_needed(sample[:half], truth.ids[:half])
    while probes <= _WORTHWHILE_SHARE * index.num_cells:
        best = index.scan(space, best, done, probes)
        as_good = best.scores[sample[half:]] >= truth.scores[half:, -1:]
        the_same = (best.ids[sample[half:], :, None] == truth.ids[half:, None, :]).any(2)
        recall = float((as_good | the_same).float().mean())
        if recall >= TARGET_RECALL:
            short = (best.ids[:, -1] < 0).nonzero()[:, 0]  # Their cells held fewer than k rows.
            space.offer(best, short, space.everyone)
            return best, recall
        done, probes = probes, math.ceil(1.5 * probes)
    return space.search_exactly(k), 1.0
