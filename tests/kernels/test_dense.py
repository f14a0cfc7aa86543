import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import linear, product, rounding_factors
from dglgcl_kernels.cpu.dense import _beats_the_library, by_tiles
from tests.support import close, randn, seeds

sizes = st.sampled_from([1, 5, 6, 7, 64, 65, 129, 400, 1100])


@given(sizes, sizes, sizes, st.booleans(), st.booleans(), seeds)
def test_tiles_give_the_product_on_any_processor(height, depth, width, turned, add, seed):
    a = randn(depth, height + 3, seed=seed).T[3:] if turned else randn(height, depth + 3, seed=seed)[:, 3:]
    b, start = randn(width, depth, seed=1).T, randn(height, width, seed=2)
    expected = a.double() @ b.double() + add * start
    close(by_tiles(a, b, start.clone(), add), expected, 1e-3)
    close(product(a, b, start.clone(), add), expected, 1e-3)


def test_a_row_does_not_depend_on_the_others():
    a, b = randn(500, 300), randn(300, 70)
    assert torch.equal(
        by_tiles(a, b, torch.empty(500, 70), False)[7:20], by_tiles(a[7:20], b, torch.empty(13, 70), False)
    )


with_bfloat16 = pytest.mark.skipif(not _beats_the_library(), reason="needs an AMD processor with AVX-512")


@with_bfloat16
@given(sizes, st.sampled_from([1, 2, 77, 128, 129, 256, 257, 700]), sizes, st.booleans(), st.booleans(), seeds)
def test_bfloat16_is_exact_on_factors_that_it_can_hold(height, depth, width, turned, add, seed):
    a = randn(depth, height, seed=seed).bfloat16().float().T
    a, b, start = a if turned else a.contiguous(), randn(depth, width).bfloat16().float(), randn(height, width, seed=2)
    close(by_tiles(a, b, start.clone(), add, bfloat16=True), a.double() @ b.double() + add * start, 1e-3)


@with_bfloat16
def test_factors_are_rounded_only_inside_the_block_and_without_bias():
    a, b = randn(600, 200).abs(), randn(200, 64, seed=1).abs()
    with rounding_factors():
        rounded = linear(a, b)
    errors = rounded / linear(a, b) - 1
    assert 1e-5 < errors.abs().max() < 4e-3
    assert errors.mean().abs() < 5e-5
    close(linear(a, b), a.double() @ b.double(), 1e-4)
