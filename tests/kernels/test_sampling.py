import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import Sampler, spmm
from tests.support import close, randn, random_mask, seeds, sparse


def weighted(size, density, seed):
    return randn(size, size, seed=seed).mul(2).exp() * random_mask(size, size, density, seed)


@given(
    st.integers(3, 60),
    st.sampled_from([0, 0.1, 0.7]),
    st.lists(st.sampled_from([-1, 1, 4]), min_size=1, max_size=3),
    seeds,
)
def test_a_sample_is_part_of_the_graph(size, density, fanouts, seed):
    dense, start = weighted(size, density, seed), torch.tensor([2, 0])
    graph = sparse(dense)
    around = Sampler(size).sample(graph, start, fanouts, seed)
    nodes, pattern = around.nodes.long(), around.pattern
    assert nodes[:2].tolist() == [2, 0] and len(nodes.unique()) == len(nodes) == around.reached[-1]
    assert len(around.entries.unique()) == pattern.num_entries
    close(around.of_entries(graph.values), dense[nodes[pattern.rows], nodes[pattern.indices]])
    for hop, fanout in enumerate(fanouts):
        rows = slice(around.reached[hop - 1] if hop else 0, around.reached[hop])
        degrees = (dense[nodes[rows]] > 0).sum(1)
        assert pattern.indptr.diff()[rows].tolist() == (degrees if fanout < 0 else degrees.clamp(max=fanout)).tolist()


@pytest.mark.parametrize("drop", [0, 0.4])
def test_a_sample_estimates_the_full_layer(drop):
    dense = weighted(20, 0.6, 0)
    dense /= dense.sum(1, keepdim=True)
    graph, sampler, total = sparse(dense), Sampler(20), 0
    for seed in range(2000):
        around = sampler.sample(graph, torch.arange(20), [3], seed, drop)
        total += spmm(around.estimate(around.of_entries(graph.values)), torch.eye(20))
    assert (total / 2000 - dense).abs().max() < 0.05


def test_the_seed_fixes_the_sample_on_any_number_of_threads():
    graph, before = sparse(weighted(300, 0.2, 0)), torch.get_num_threads()
    samples = []
    try:
        for threads, seed in [(1, 5), (2, 5), (2, 6)]:
            torch.set_num_threads(threads)
            samples.append(Sampler(300).sample(graph, torch.arange(20), [3, 3], seed).entries.tolist())
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert samples[0] == samples[1] != samples[2]
