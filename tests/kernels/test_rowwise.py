import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import gate_columns, keep_mask, relu_dropout_, take_columns, unit_rows
from tests.support import close, leaves, randn, random_mask, same_values_and_gradients, seeds, sparse, widths


@given(st.integers(1, 30), widths, st.sampled_from([0, 0.3, 0.9]), seeds)
def test_relu_dropout(rows, width, rate, seed):
    ours, precise = leaves(randn(rows, width, seed=seed), randn(width, seed=1), randn(rows, seed=2))
    mask = relu_dropout_(torch.ones(rows, width), rate, seed) > 0
    expected = (precise[0] + precise[2].outer(precise[1])).relu() * mask / (1 - rate)
    same_values_and_gradients(relu_dropout_(ours[0].clone(), rate, seed, *ours[1:]), ours, expected, precise)


def test_dropout_masks_have_the_rate_and_no_correlation():
    first, second = ((relu_dropout_(torch.ones(2000, 256), 0.3, seed) > 0).float() for seed in (1, 2))
    assert (first.mean(0) - 0.7).abs().max() < 0.05
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert (a * b).mean() == pytest.approx(0.49, abs=0.005)
    assert keep_mask(100_000, 0.3, 5).float().mean() == pytest.approx(0.7, abs=0.01)


def test_relu_does_not_hide_nan():
    assert relu_dropout_(torch.full((1, 70), torch.nan)).isnan().all()


@given(st.integers(1, 30), widths, st.booleans(), seeds)
def test_unit_rows(rows, width, as_sparse, seed):
    x = randn(rows, width, seed=seed)
    (ours,), (precise,) = leaves(x + x.sign())
    actual = unit_rows(sparse(ours) if as_sparse else ours).to_dense()
    same_values_and_gradients(actual, [ours], precise / precise.norm(dim=1, keepdim=True), [precise])


def test_a_zero_row_stays_zero_and_gets_no_gradient():
    x = torch.zeros(2, 3, requires_grad=True)
    unit = unit_rows(x)
    unit.sum().backward()
    assert not unit.any() and not x.grad.any()


@given(
    st.integers(1, 70), widths, st.sampled_from(["relu", "tanh"]), st.booleans(), st.sampled_from([0.01, 1, 9]), seeds
)
def test_gate_columns(rows, width, activation, as_sparse, scale, seed):
    x = scale * randn(rows, width, seed=seed) * random_mask(rows, width, 0.5, seed)
    ours, precise = leaves(randn(width, seed=1), randn(width, seed=2))
    actual = gate_columns(sparse(x) if as_sparse else x, *ours, activation).to_dense()
    same_values_and_gradients(actual, ours, getattr(x * precise[0], activation)() * precise[1], precise)


def test_take_columns():
    x, rows, columns = randn(9, 70), torch.tensor([8, 0, 0]), torch.tensor([69, 2])
    close(take_columns(x, rows, columns), x[rows][:, columns])
    with pytest.raises(IndexError):
        take_columns(x, rows + 1, columns)
