import os
import subprocess
import sys
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import MIN_TEMPERATURE, contrastive_loss, count_blocks
from dglgcl_kernels.cpu import contrast
from tests.support import close, dense_loss, leaves, randn, same_values_and_gradients, seeds


@given(st.integers(2, 200), st.none() | st.integers(2, 90), st.booleans(), st.booleans(), st.booleans(), seeds)
def test_loss_and_gradients(size, block_size, symmetric, positive, small_tiles, seed):
    ours, precise = leaves(randn(size, 9, seed=seed), randn(size, 9, seed=seed + 1))
    with patch.object(contrast, "_TILE_ELEMENTS", 1 if small_tiles else 2**23):
        actual = contrastive_loss(
            *ours, 0.2, block_size=block_size, symmetric=symmetric, positive_in_denominator=positive
        )
    blocks = zip(*(view.tensor_split(count_blocks(size, block_size)) for view in precise), strict=True)
    expected = sum(len(a) * dense_loss(a, b, 0.2, symmetric, positive) for a, b in blocks) / size
    same_values_and_gradients(actual, ours, expected, precise)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_lowest_temperature_neither_overflows_nor_underflows(sign):
    a = torch.ones(300, 4) + 0.01 * randn(300, 4)
    close(contrastive_loss(a, sign * a, MIN_TEMPERATURE), dense_loss(a.double(), sign * a.double(), MIN_TEMPERATURE))


def test_memory_is_linear_in_the_batch():
    with patch.object(contrast, "new_floats", wraps=contrast.new_floats) as allocate:
        contrastive_loss(randn(9000, 2), randn(9000, 2))
    assert max(torch.Size(call.args).numel() for call in allocate.call_args_list) <= 2**23 < 9000**2 / 9


@given(st.integers(2, 500), st.integers(2, 500))
def test_no_block_has_one_row(size, block_size):
    lengths = [len(block) for block in torch.arange(size).tensor_split(count_blocks(size, block_size))]
    assert 2 <= min(lengths) <= max(lengths) <= max(block_size, 3)


def test_a_kernel_from_the_cache_gives_the_bits_of_a_fresh_one(tmp_path):
    program = """
import torch, dglgcl_kernels
a, b = torch.randn(2, 400, 16, generator=torch.Generator().manual_seed(0)).requires_grad_()
print(torch.autograd.grad(dglgcl_kernels.contrastive_loss(a, b), a)[0].tolist())
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", program], env=env) for _ in range(2))
    assert fresh == cached and list(tmp_path.rglob("*.nbc"))
