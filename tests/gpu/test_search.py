"""Global search on the device. Without a GPU, FAISS's CPU indexes take the calls meant for its GPU ones."""

import contextlib
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import faiss
import pytest
import torch

from dglgcl import knn_graph
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import faiss_gpu, inverted_file
from tests.support import close, distances, neighbors_of, randn


@pytest.fixture
def with_faiss(device):
    if device.type == "cuda":
        if not faiss.get_num_gpus():
            pytest.skip("this FAISS has no GPU support")
        yield
        return
    resources = MagicMock()

    def flat(given, width, metric, config):
        assert given is resources and config.device == 0
        return faiss.IndexFlat(width, metric)

    def inverted(given, quantizer, width, cells, metric, config):
        assert given is resources and config.device == 0
        return faiss.IndexIVFFlat(quantizer, width, cells, metric)

    stand_ins = {
        "get_num_gpus": lambda: 1,
        "StandardGpuResources": MagicMock(return_value=resources),
        "cast_integer_to_cudastream_t": int,
        "GpuIndexFlatConfig": SimpleNamespace,
        "GpuIndexIVFFlatConfig": SimpleNamespace,
        "GpuIndexFlat": flat,
        "GpuIndexIVFFlat": inverted,
    }
    with (
        contextlib.ExitStack() as cleanup,
        patch.multiple(faiss, create=True, **stand_ins),
        patch.object(torch.cuda, "current_stream", return_value=SimpleNamespace(cuda_stream=77)),
        patch.object(faiss_gpu, "_QUERIES_AT_ONCE", 25),
    ):
        cleanup.callback(faiss_gpu._resources.cache_clear)
        yield
    assert stand_ins["StandardGpuResources"].call_count <= 1
    assert all(call.args == (0, 77) for call in resources.setDefaultStream.call_args_list)


def search(x, k, device, **options):
    engines = set()
    with patch.object(Runtime, "record_search", lambda _, name: engines.add(name)):
        return neighbors_of(knn_graph(x.to(device), k, device=device, **options), k), engines


def check_exact(x, device, metric):
    x[:9], x[9:12] = x[0].clone(), 0
    (ids, engines), truth = search(x, 5, device, metric=metric), distances(x, metric)
    close(truth.gather(1, ids), truth.topk(5, largest=False).values)
    return engines


def check_approximate(device):
    x = 3 * randn(12, 4, seed=1)[torch.arange(120) % 12] + 0.3 * randn(120, 4)
    with patch.object(inverted_file, "_SAMPLE", 30):
        (ids, engines), truth = search(x, 3, device, exact=False), distances(x, "cosine")
    assert (truth.gather(1, ids) <= truth.kthvalue(3).values[:, None]).float().mean() >= 0.9
    return engines


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_faiss_flat(device, with_faiss, metric):
    assert check_exact(randn(60, 30), device, metric) == {"FAISS GPU, flat"}


def test_faiss_inverted_file(device, with_faiss):
    assert check_approximate(device) == {"FAISS GPU, inverted file"}


@pytest.mark.parametrize(("k", "probes", "width"), [(10, 64, 4096), (2000, 64, 16), (10, 1, 100)])
def test_faiss_gets_no_more_queries_than_their_results_and_residuals_allow(k, probes, width):
    assert 2**24 < faiss_gpu.queries_at_once(k, probes, width) * probes * (12 * k + 4 * width) < 2**30


def test_faiss_ties_make_no_hubs(device, with_faiss):
    ids, engines = search(torch.eye(60), 3, device)
    assert engines == {"FAISS GPU, flat"} and ids.view(-1).bincount().max() < 14


def test_past_the_limit_of_faiss_the_tiled_top_k_searches(device, with_faiss):
    with patch.object(faiss_gpu, "LIMIT", 4):
        assert check_exact(randn(30, 6), device, "cosine") == {"tiled top-k, exact"}


def test_without_faiss_the_tiled_top_k_searches(device):
    with patch.object(faiss_gpu, "_finds_gpus", return_value=False):
        assert check_exact(randn(30, 6), device, "euclidean") == {"tiled top-k, exact"}
        assert check_approximate(device) == {"tiled top-k, inverted file"}
