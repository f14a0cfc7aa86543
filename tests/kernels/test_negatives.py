import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import pair_scores, sample_non_neighbors
from tests.support import leaves, randn, random_mask, same_values_and_gradients, seeds, sparse, widths


@given(st.integers(1, 20), st.integers(1, 20), widths, seeds)
def test_pair_scores(rows, columns, width, seed):
    mask = random_mask(rows, columns, 0.3, seed)
    ours, precise = leaves(randn(rows, width, seed=seed), randn(columns, width, seed=seed + 1))
    actual = pair_scores(sparse(mask.float()).pattern, *ours)
    same_values_and_gradients(actual, ours, (precise[0] @ precise[1].T)[mask], precise)


@given(st.integers(1, 30), st.sampled_from([0.0, 0.3, 1.0]), seeds)
def test_found_means_a_stranger(size, density, seed):
    edges, nodes, pool = random_mask(size, size, density, seed), torch.arange(size).flip(0), torch.arange(0, size, 2)
    starts = torch.arange(size + 1, dtype=torch.int32) * 5
    positions, found = sample_non_neighbors(sparse(edges.float()).pattern, nodes, starts, 5 * size, pool, seed)
    known = edges | torch.eye(size, dtype=torch.bool)
    assert torch.equal(found, ~known[nodes.repeat_interleave(5), pool[positions]])


def test_strangers_are_uniform():
    graph = sparse(torch.tensor([[0.0, 1, 0, 1, 0, 0]] * 6)).pattern
    starts = torch.tensor([0, 9000], dtype=torch.int32)
    positions, found = sample_non_neighbors(graph, torch.tensor([0]), starts, 9000, torch.arange(6), 1)
    shares = positions[found].bincount() / 9000
    torch.testing.assert_close(shares, torch.tensor([0, 0, 1, 0, 1, 1]) / 3, atol=0.02, rtol=0)
