from unittest.mock import patch

import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import TopK, best_columns, topk
from tests.support import close, randn, random_mask, seeds, sparse


@given(st.integers(2, 400), st.integers(1, 80), st.booleans(), st.booleans(), st.sampled_from([37, 2048]), seeds)
def test_matches_a_dense_search(size, k, as_sparse, biased, tile_keys, seed):
    x, k, everyone = randn(size, 8, seed=seed) * random_mask(size, 8, 0.6, seed), min(k, size - 1), torch.arange(size)
    bias, best = randn(size, seed=1) if biased else None, TopK.empty(size, k)
    with patch.multiple(topk, _TILE_KEYS=tile_keys, _TILE_ELEMENTS=9000):
        for _ in range(2):  # Keys offered twice are taken once.
            best.search(sparse(x) if as_sparse else x, everyone, everyone, bias=bias, seed=seed)
    scores = (x.double() @ x.double().T + (bias if biased else 0)).fill_diagonal_(-torch.inf)
    close(best.scores, scores.topk(k).values)
    close(scores.gather(1, best.ids.long()), best.scores)
    assert (best.ids.sort().values.diff() > 0).all()


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 9), seeds)
def test_a_mutual_search_equals_one_in_each_direction(left, right, k, seed):
    x, (mutual, plain) = randn(left + right, 5, seed=seed), (TopK.empty(left + right, k) for _ in range(2))
    first, second = torch.arange(left + right).split([left, right])
    mutual.search(x, first, second, mutual=True)
    plain.search(x, first, second)
    plain.search(x, second, first)
    close(mutual.scores, plain.scores)
    assert torch.equal(mutual.ids, plain.ids)


@given(st.integers(1, 300), st.integers(1, 60), seeds)
def test_best_columns_are_topks(width, k, seed):
    scores = randn(7, width, seed=seed)
    assert torch.equal(best_columns(scores, min(k, width)), scores.topk(min(k, width)).indices)


def test_ties_make_no_hubs():
    best, everyone = TopK.empty(1000, 10), torch.arange(1000)
    best.search(torch.ones(1000, 2), everyone, everyone)
    assert best.ids.view(-1).bincount().max() < 30
