"""FAISS's GPU indexes on CUDA tensors. They get device pointers and torch's stream, so nothing visits the host.

`faiss.contrib.torch_utils` would do the same, but it patches every index class in the process.
"""

import functools
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from dglgcl_kernels import Matrix

LIMIT = 2048
"""FAISS's, for k."""
_QUERIES_AT_ONCE = 2**16
_BYTES_AT_ONCE = 3 * 2**28


def usable(vectors: Matrix, k: int) -> bool:
    return isinstance(vectors, Tensor) and not vectors.is_cpu and k <= LIMIT and _finds_gpus()


def _finds_gpus() -> bool:
    return bool(importlib.util.find_spec("faiss")) and importlib.import_module("faiss").get_num_gpus() > 0


def queries_at_once(k: int, probes: int, width: int) -> int:
    """For every query and probe, FAISS holds k results at 12 bytes each, and a residual of the query's width."""
    return max(1, min(_QUERIES_AT_ONCE, _BYTES_AT_ONCE // (probes * (12 * k + 4 * width))))


@functools.cache
def _resources(device: torch.device) -> Any:
    import faiss

    return faiss.StandardGpuResources()


@contextmanager
def _on_torchs_stream(device: torch.device) -> Iterator[None]:
    import faiss

    stream = faiss.cast_integer_to_cudastream_t(torch.cuda.current_stream(device).cuda_stream)
    try:
        _resources(device).setDefaultStream(device.index, stream)
        yield
    except RuntimeError as error:
        if "alloc fail" in str(error) or "out of memory" in str(error):
            raise torch.cuda.OutOfMemoryError(str(error)) from error
        raise


def _floats(tensor: Tensor) -> Any:
    import faiss

    return faiss.cast_integer_to_float_ptr(tensor.data_ptr())


class GpuIndex:
    """Euclidean search among contiguous float32 `points`: flat or, given centroids, an inverted file."""

    def __init__(self, points: Tensor, centroids: Tensor | None = None) -> None:
        import faiss

        self._points, width, device = points, points.shape[1], points.device
        torch.cuda.empty_cache()  # FAISS has an allocator of its own.
        with _on_torchs_stream(device):
            if centroids is None:
                config = faiss.GpuIndexFlatConfig()
                config.device, config.use_cuvs = device.index, False
                self._index = faiss.GpuIndexFlat(_resources(device), width, faiss.METRIC_L2, config)
            else:  # A filled quantizer makes the index trained; `train` would copy the points to the host.
                self._quantizer, config = GpuIndex(centroids), faiss.GpuIndexIVFFlatConfig()
                config.device, config.use_cuvs = device.index, False
                self._index = faiss.GpuIndexIVFFlat(
                    _resources(device), self._quantizer._index, width, len(centroids), faiss.METRIC_L2, config
                )
            self._index.add_c(len(points), _floats(points))

    def search(self, k: int, order: Tensor, probes: int | None = None) -> Tensor:
        """Each point's k nearest, perhaps with itself among them, and -1 where its cells hold too few.

        The points ask in `order`; when neighbours ask together, their cells are in the cache.
        """
        import faiss

        if probes is not None:
            self._index.nprobe = probes
        at_once = queries_at_once(k, probes or 1, self._points.shape[1])
        ids = self._points.new_full((len(self._points), k), -1, dtype=torch.int64)
        torch.cuda.empty_cache()
        with _on_torchs_stream(ids.device):
            for rows in order.split(at_once):
                queries = self._points.index_select(0, rows)
                distances, found = queries.new_empty(len(rows), k), ids.new_empty(len(rows), k)
                pointer = faiss.cast_integer_to_idx_t_ptr(found.data_ptr())
                self._index.search_c(len(rows), _floats(queries), k, _floats(distances), pointer)
                ids[rows] = found
        return ids
