from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import InputError, knn_graph
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import inverted_file, nearest_neighbors
from tests.support import close, distances, neighbors_of, randn, random_mask, seeds


def clustered(size, width):
    return 1.5 * randn(40, width, seed=1)[torch.arange(size) % 40] + randn(size, width)


@given(st.integers(2, 80), st.integers(1, 12), st.integers(1, 80), st.sampled_from(["cosine", "euclidean"]), seeds)
def test_exact_search_with_any_share_of_duplicates(size, k, distinct, metric, seed):
    k, rows = min(k, size - 1), randn(distinct, 5, seed=seed) * random_mask(distinct, 1, 0.8, seed)
    x = rows[torch.arange(size) % distinct]
    ids, truth = neighbors_of(knn_graph(x, k, metric=metric), k), distances(x, metric)
    close(truth.gather(1, ids), truth.topk(k, largest=False).values)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("as_sparse", [False, True])
def test_the_inverted_file_reaches_its_recall(metric, as_sparse):
    x = clustered(5000, 16)
    if as_sparse:
        x = torch.zeros(5000, 640).scatter_(1, torch.arange(5000)[:, None] % 40 * 16 + torch.arange(16), x)
    with patch.object(
        inverted_file._InvertedFile, "scan", autospec=True, side_effect=inverted_file._InvertedFile.scan
    ) as scan:
        ids = neighbors_of(knn_graph(x, 10, metric=metric, exact=False), 10)
    truth = distances(x, metric)
    assert scan.called
    assert (truth.gather(1, ids) <= truth.kthvalue(10).values[:, None]).float().mean() >= 0.95


def test_too_few_probes_are_noticed_and_raised():
    x = randn(5000, 6)
    with patch.object(inverted_file._InvertedFile, "probes_needed", return_value=1):
        found = nearest_neighbors(x, 10, exact=False)
    truth = distances(x, "cosine")
    actual = (truth.gather(1, found.ids.long()) <= truth.kthvalue(10).values[:, None]).float().mean()
    assert 0.95 <= found.recall < 1 and actual == pytest.approx(found.recall, abs=0.01)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("kind", ["copies", "scaled copies", "zeros", "orthogonal"])
def test_no_artificial_hubs(kind, exact):
    x = clustered(2000, 16)
    x[:1000] = {"copies": x[0], "scaled copies": x[0] * torch.arange(1, 1001)[:, None]}.get(kind, 0) * 1
    ids = neighbors_of(knn_graph(sp.identity(2000) if kind == "orthogonal" else x, 10, exact=exact), 10)
    assert ids.view(-1).bincount().max() < 45


def test_euclidean_search_far_from_the_origin():
    x = randn(200, 4) + 10_000
    close(distances(x - 10_000, "euclidean").argmin(1), neighbors_of(knn_graph(x, 1, metric="euclidean"), 1)[:, 0])


@pytest.mark.parametrize("kind", ["two cities", "an outlier", "a large sparse column", "nearly parallel"])
def test_neighbours_that_float32_products_cannot_rank(kind):
    x, metric = randn(400, 8), "cosine" if kind == "nearly parallel" else "euclidean"
    if kind == "two cities":
        x = torch.tensor([[40.7, -74.0], [35.7, 139.7]]).repeat(200, 1) + 0.02 * x[:, :2]
    elif kind == "a large sparse column":
        x = torch.cat([x, torch.full((400, 1), 2024.0), torch.zeros(400, 200)], 1)
    else:
        x[: 1 if kind == "an outlier" else None] += 1e7 if kind == "an outlier" else 1000
    ids, truth = neighbors_of(knn_graph(x, 5, metric=metric), 5), distances(x, metric)
    assert (truth.gather(1, ids) <= truth.kthvalue(5).values[:, None]).float().mean() > 0.99


def test_a_common_offset_does_not_need_the_slow_search():
    nearest_neighbors(randn(400, 30) + 300, 5, runtime=Runtime(searches=(engines := set())))
    assert engines == {"tiled top-k, exact"}


def test_every_form_of_the_features_gives_the_same_graph():
    x = randn(50, 100) * random_mask(50, 100, 0.07, 0)
    forms = [x.double(), x.numpy(), np.asfortranarray(x), x.to_sparse(), sp.coo_matrix(x), torch.nn.Parameter(x)]
    for form in forms:
        assert torch.equal(knn_graph(form, 3).edges()[0], knn_graph(x, 3).edges()[0])


@pytest.mark.parametrize(
    ("options", "message"), [({"k": 5}, "k must"), ({"k": 0}, "k must"), ({"k": 2, "metric": "l1"}, "metric.*l1")]
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        knn_graph(randn(5, 3), **options)
