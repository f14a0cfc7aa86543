import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import SparseMatrix, linear, sddmm, spmm
from tests.support import leaves, randn, random_mask, same_values_and_gradients, seeds, sparse, widths

sizes, densities = st.integers(1, 40), st.sampled_from([0, 0.1, 0.6])


@given(sizes, sizes, widths, densities, seeds)
def test_spmm(rows, columns, width, density, seed):
    mask = random_mask(rows, columns, density, seed)
    ours, precise = leaves(randn(rows, columns, seed=seed), randn(columns, width, seed=seed + 1))
    same_values_and_gradients(spmm(sparse(ours[0], mask), ours[1]), ours, (precise[0] * mask) @ precise[1], precise)


@given(sizes, st.integers(0, 9), widths, densities, st.booleans(), st.booleans(), seeds)
def test_sddmm(rows, extra, width, density, symmetric, sparse_vectors, seed):
    size = rows if symmetric else rows + extra
    mask, stored = (
        random_mask(rows, size, density, seed),
        random_mask(size, width, 0.4 if sparse_vectors else 1, seed + 1),
    )
    mask = mask | mask.T if symmetric else mask
    pairs = sparse(mask.float()).pattern
    (ours,), (precise,) = leaves(randn(size, width, seed=seed))
    actual = sddmm(pairs.as_symmetric() if symmetric else pairs, sparse(ours, stored) if sparse_vectors else ours)
    kept = precise * stored
    same_values_and_gradients(actual, [ours], (kept[:rows] @ kept.T)[mask], [precise])


@given(sizes, widths, widths, st.booleans(), seeds)
def test_linear(rows, inputs, outputs, scaled, seed):
    tensors = [randn(rows, inputs, seed=seed), randn(inputs, outputs), randn(outputs), randn(rows)]
    ours, precise = leaves(*tensors[: 3 + scaled])
    bias = precise[3][:, None] * precise[2] if scaled else precise[2]
    same_values_and_gradients(linear(*ours), ours, precise[0] @ precise[1] + bias, precise)


def test_strided_input_is_read_by_its_strides():
    x = randn(7, 5)
    assert torch.equal(spmm(SparseMatrix.identity(5), x.T), x.T)


def test_inputs_that_would_be_misread_are_refused():
    eye = SparseMatrix.identity(4)
    with pytest.raises(TypeError, match="float64"):
        spmm(eye, torch.ones(4, 2, dtype=torch.float64))
    with pytest.raises(ValueError, match="shapes"):
        spmm(eye, torch.ones(3, 2))
    with pytest.raises(ValueError, match="do not fit"):
        sddmm(eye.pattern, torch.ones(3, 2))
