"""Approximate search in an inverted file, which FAISS's GPU index or the tiled top-k scans.

FAISS reads a cell again for each query, which is slow on the CPU and, with many probes, on a GPU. In the tiled scan
all the queries that probe a cell share a matrix product, and on the CPU its scores serve both sides, which halves the
probes that a recall needs.
"""

import math

import torch
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Matrix, Pattern, SparseMatrix, TopK, gather, spmm

from . import faiss_gpu
from .cells import Cells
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
        self._points, self.num_cells = vectors.to_dense(), min(len(vectors), int(1.5 * math.sqrt(len(vectors))))
        self._cells = Cells(self._points, self.num_cells, draws)
        everyone = torch.arange(len(vectors), device=vectors.device)
        self.cell_of = torch.cat([self.nearest_cells(rows, 1)[:, 0] for rows in everyone.split(2**16)])
        self.members = Pattern.from_pairs(self.cell_of, everyone, (self.num_cells, len(vectors)))[0]

    def nearest_cells(self, rows: Tensor, count: int) -> Tensor:
        return self._cells.nearest(gather(self._points, rows), count)

    def probes_needed(self, rows: Tensor, true_ids: Tensor, known_ids: Tensor, mutual: bool) -> int:
        """How far down their lists of cells the rows must go to meet enough of the neighbours that these lack."""
        places = self._places(rows, self.cell_of[true_ids])
        if mutual:
            places = places.minimum(torch.cat([self._places(ids, self.cell_of[rows, None]) for ids in true_ids.T], 1))
        places *= (true_ids[:, :, None] != known_ids[:, None, :]).all(2)
        return int(places.view(-1).kthvalue(math.ceil(_PLANNED_RECALL * places.numel())).values) + 1

    def _places(self, rows: Tensor, cells: Tensor) -> Tensor:
        """Where these cells stand in each row's list."""
        scores = self._cells.scores(self._points[rows])
        return torch.stack([(scores > own[:, None]).sum(1) for own in scores.gather(1, cells).T], 1)

    def scan(self, space: Space, best: TopK, first_probe: int, probes: int) -> TopK:
        """`best` holds what the cells before `first_probe` gave."""
        k, asking = best.ids.shape[1], space.own(self.members.indices)
        if probes <= _FAISS_PROBES_UP_TO and faiss_gpu.usable(space.vectors, k + SPARE):
            space.runtime.record_search("FAISS GPU, inverted file")
            index = faiss_gpu.GpuIndex(self._points, self._cells.centroids)
            return space.ranked(index.search(k + SPARE, asking, probes), k)[0]
        space.runtime.record_search("tiled top-k, inverted file")
        at_once = _PROBES_AT_ONCE * (1 if best.ids.is_cpu else _GPU_GAIN)
        keys_by_cell = _split_rows(self.members)
        if not first_probe:  # Every list gets a bound from its own cell, so that few later offers disturb it.
            for keys in keys_by_cell:
                space.offer(best, space.own(keys), keys)
            first_probe = 1
        with space.runtime.progress.task("Approximate neighbours", len(asking) * (probes - first_probe)) as advance:
            for rows in asking.split(max(1, at_once // probes)) if probes > first_probe else ():
                cells = self.nearest_cells(rows, probes)[:, first_probe:]
                askers = rows.repeat_interleave(cells.shape[1])
                by_cell = Pattern.from_pairs(cells.reshape(-1), askers, (self.num_cells, len(self.cell_of)))[0]
                for queries, keys in zip(_split_rows(by_cell), keys_by_cell, strict=True):
                    space.offer(best, queries, keys, mutual=space.can_be_mutual)
                    advance(len(queries))
        return best


def _split_rows(pattern: Pattern) -> tuple[Tensor, ...]:
    return pattern.indices.split(pattern.indptr.diff().tolist())


def search_cells(space: Space, k: int, draws: Draws, hints: Tensor | None) -> tuple[TopK, float]:
    """One sample plans the number of probes and another checks the result. Also returns that recall."""
    size, device = len(space.vectors), space.vectors.device
    index = _InvertedFile(space.vectors, draws)
    sample = draws.subset(size, 2 * _SAMPLE).to(device)
    truth, half = space.search_all(sample, k), len(sample) // 2
    best = TopK.empty(size, k, device) if hints is None else space.best_hints(hints, k)
    needed = index.probes_needed(sample[:half], truth.ids[:half], best.ids[sample[:half]], space.can_be_mutual)
    done, probes = 0, space.runtime.ranks.value_from(0, needed)
    while probes <= _WORTHWHILE_SHARE * index.num_cells:
        best = space.pooled(index.scan(space, best, done, probes))
        as_good = best.scores[sample[half:]] >= truth.scores[half:, -1:]
        the_same = (best.ids[sample[half:], :, None] == truth.ids[half:, None, :]).any(2)
        recall = space.runtime.ranks.value_from(0, float((as_good | the_same).float().mean()))
        if recall >= TARGET_RECALL:
            short = space.own((best.ids[:, -1] < 0).nonzero()[:, 0])  # Their cells held fewer than k rows.
            space.offer(best, short, space.everyone)
            return best, recall
        done, probes = probes, math.ceil(1.5 * probes)
    return space.search_exactly(k), 1.0
