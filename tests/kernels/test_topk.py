from unittest.mock import patch

import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import TopK, topk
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


def test_ties_make_no_hubs():
    best, everyone = TopK.empty(1000, 10), torch.arange(1000)
    best.search(torch.ones(1000, 2), everyone, everyone)
    assert best.ids.view(-1).bincount().max() < 30
