import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import attention, elu_, prelu
from tests.support import dense_attention, leaves, randn, random_mask, same_values_and_gradients, seeds, sparse, widths


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([0.0, 0.2, 1.0]), st.sampled_from([1, 50]), seeds)
def test_attention(rows, columns, density, spread, seed):
    stored = random_mask(rows, columns, density, seed)
    priors = randn(rows, columns, seed=seed).exp() * random_mask(rows, columns, 0.8, seed + 1) * stored
    ours, precise = leaves(spread * randn(rows, seed=seed + 2), spread * randn(columns, seed=seed + 3))
    actual = attention(sparse(priors, stored), *ours).to_dense()
    same_values_and_gradients(actual, ours, dense_attention(priors.double(), *precise), precise)


@given(st.integers(1, 70), widths, st.sampled_from([0.01, 1, 10]), seeds)
def test_rectifiers(rows, width, spread, seed):
    parts = spread * randn(rows, width, seed=seed), spread * randn(width, seed=seed + 1), randn(width, seed=seed + 2)
    (x, bias, slopes), precise = leaves(*parts)
    expected = F.prelu(precise[0] + precise[1], precise[2])
    same_values_and_gradients(prelu(x, slopes, bias), [x, bias, slopes], expected, precise)
    same_values_and_gradients(elu_(x + 0, bias), [x, bias], F.elu(precise[0] + precise[1]), precise[:2])


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="scores of shapes"):
        attention(sparse(torch.ones(2, 3)), torch.ones(3), torch.ones(3))
    with pytest.raises(ValueError, match="slopes"):
        prelu(torch.ones(2, 3), torch.ones(2))
