import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import product
from dglgcl_kernels.cpu.dense import by_tiles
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
