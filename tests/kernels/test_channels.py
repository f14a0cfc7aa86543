import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import channel_loss
from tests.support import dense_channel_loss, leaves, randn, same_values_and_gradients, seeds


@given(st.integers(3, 40), st.integers(2, 9), st.booleans(), seeds)
def test_both_forms(rows, width, positive, seed):
    ours, precise = leaves(*randn(2, rows, width, seed=seed))
    actual = channel_loss(*ours, 0.3, positive_in_denominator=positive)
    same_values_and_gradients(actual, ours, dense_channel_loss(*precise, 0.3, positive), precise)


@given(st.integers(5, 40), st.integers(3, 9), st.integers(2, 20), seeds)
def test_a_last_layer_need_not_be_applied(rows, inputs, outputs, seed):
    views = randn(2, rows, inputs, seed=seed) + 1
    ours, (a, b, weight, bias) = leaves(*views, randn(inputs, outputs, seed=seed + 1), randn(outputs, seed=seed + 2))
    expected = dense_channel_loss(a @ weight + bias, b @ weight + bias, 0.5)
    actual = channel_loss(*ours[:2], 0.5, last_layer=tuple(ours[2:]))
    same_values_and_gradients(actual, ours, expected, [a, b, weight, bias])


def test_an_empty_channel_gives_finite_gradients_and_one_channel_is_refused():
    a = (randn(5, 3) * torch.tensor([1, 0, 1])).requires_grad_()
    assert torch.autograd.grad(channel_loss(a, a + 0), a)[0].isfinite().all()
    with pytest.raises(ValueError, match="2 channels"):
        channel_loss(a[:, :1], a[:, :1])
