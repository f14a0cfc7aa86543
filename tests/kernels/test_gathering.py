import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import gather
from tests.support import close, randn, seeds


@given(st.sampled_from([(), (1,), (3,), (64,), (100,)]), st.sampled_from([torch.int32, torch.int64]), seeds)
def test_a_gather_and_its_gradient_are_torchs(row, kind, seed):
    x = randn(500, *row, seed=seed).requires_grad_()
    ids = torch.randint(500, (17_000,), generator=torch.Generator().manual_seed(seed), dtype=kind)
    weights = randn(len(ids), *row, seed=1)
    assert torch.equal(gather(x, ids), x[ids])
    close(*torch.autograd.grad(gather(x, ids), x, weights), *torch.autograd.grad(x.double()[ids], x, weights), 1e-4)


def test_integers_keep_their_bits():
    values = torch.tensor([-1, 2**31 - 1, 0x7F800001, 0], dtype=torch.int32)
    ids = torch.arange(20_000) % 4
    assert torch.equal(gather(values, ids), values[ids])


@pytest.mark.parametrize("wrong", [-1, 9])
@pytest.mark.parametrize("shape", [(9,), (9, 2)])
def test_an_id_out_of_range_is_refused(shape, wrong):
    ids = torch.zeros(20_000, dtype=torch.int32)
    ids[-1] = wrong
    with pytest.raises(IndexError):
        gather(torch.zeros(shape), ids)
