import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import batch_norm_
from tests.support import close, dense_norm, leaves, randn, same_values_and_gradients, seeds, widths


@given(st.sampled_from([1, 15, 40, 700]), widths, st.booleans(), seeds)
def test_batch_norm(rows, width, relu, seed):
    ours, precise = leaves(randn(rows, width, seed=seed), *(1 + randn(3, width, seed=seed + 1) / 4))
    moments, v = torch.empty(2, width), precise[0] + precise[1]
    v = v.relu() if relu else v
    same_values_and_gradients(
        batch_norm_(ours[0] + 0, *ours[1:], moments, relu), ours, dense_norm(v, *precise[2:]), precise
    )
    close(moments, torch.stack([v.mean(0), v.var(0, correction=0)]))


def test_a_large_mean_and_no_rows():
    moments, ones = torch.empty(2, 3), torch.ones(3, requires_grad=True)
    batch_norm_(1e4 + randn(50_000, 3), ones, ones, ones, moments)
    close(moments[1], torch.ones(3), 0.02)
    batch_norm_(torch.ones(0, 3), ones, ones, ones, moments).sum().backward()
    assert moments.isfinite().all() and not ones.grad.any()
