"""Operators that are normalised as their rows are asked for, offsets of 64 bits, and edges sorted in passes."""

import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl._graph import gcn_operator, mean_operator, normalized, with_loops, with_self_weight
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import (
    Pattern,
    Rescaled,
    Sampler,
    SparseMatrix,
    sample_non_neighbors,
    spmm,
    symmetric_pattern,
    unweighted,
)
from tests.support import close, randn, random_mask, seeds, sparse

OPERATORS = {
    "gcn": gcn_operator,
    "lazy gcn": lambda graph: gcn_operator(graph, 0.3),
    "mean": mean_operator,
    "lazy mean": lambda graph: with_self_weight(mean_operator(with_loops(graph)), 0.2),
    "shrunk": lambda graph: normalized(graph) * 0.5,
    "twice": lambda graph: mean_operator(with_self_weight(gcn_operator(graph, 0.3), 0.1)),
}


@given(st.sampled_from([*OPERATORS.values()]), st.booleans(), seeds)
def test_rescaled_rows_are_the_stored_operators(operator, weighted, seed):
    mask = random_mask(30, 30, 0.1, seed).fill_diagonal_(False)
    graph = sparse((randn(30, 30, seed=seed).abs() + 0.1 if weighted else 1) * mask.float(), mask)
    lazy = operator(Rescaled(graph.pattern, graph.values) if weighted else Rescaled(graph.pattern))
    expected, rows = operator(graph), torch.tensor([7, 0, 29, 7])
    close(lazy.take_rows(rows).to_dense(), expected.to_dense()[rows])
    close(lazy.row_range(20, 99).to_dense(), expected.to_dense()[20:])
    close(lazy.row_sums(), expected.row_sums())
    close(lazy.values, expected.values)
    assert torch.equal(lazy.pattern.indices, expected.pattern.indices) and lazy.num_entries == expected.num_entries
    close((lazy + graph * 2).to_dense(), expected.to_dense() + 2 * graph.to_dense())
    around = Sampler(30).sample(lazy, rows[:3], [-1, -1], 0)
    x, (inner, outer) = randn(30, 4), around.blocks_of(lazy)
    close(spmm(outer, spmm(inner, x[around.nodes])), spmm(expected, spmm(expected, x))[rows[:3]])


def test_a_sample_of_rescaled_rows_is_unbiased():
    mask = random_mask(20, 20, 0.5, 0).fill_diagonal_(False)
    lazy, x, seeds = gcn_operator(Rescaled(sparse(mask.float()).pattern), 0.2), randn(20, 3), torch.arange(5)
    samples = (Sampler(20).sample(lazy, seeds, [3], seed, 0.2) for seed in range(2000))
    mean = torch.stack([spmm(one.estimate_of(lazy), x[one.nodes]) for one in samples]).mean(0)
    close(mean, spmm(lazy, x)[:5], 0.04)


@given(st.integers(1, 90), st.integers(0, 3000), st.sampled_from([1, 100, 10**6]), st.booleans(), seeds)
def test_any_number_of_passes_gives_each_edge_once_in_both_directions(size, count, at_once, wide, seed):
    ends = Draws(seed, "edges").integers(size, 2, count).to(torch.int64 if wide else torch.int32)
    expected = torch.zeros(size, size).index_put_(tuple(ends), torch.ones(count)).fill_diagonal_(0)
    expected, found = sparse(expected + expected.T).pattern, symmetric_pattern(*ends, size, at_once)
    assert torch.equal(found.indptr, expected.indptr) and torch.equal(found.indices, expected.indices)


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
@pytest.mark.parametrize("weighted", [False, True])
def test_entries_beyond_two_to_the_31st(tmp_path, weighted):
    """Row 0 is a hole of a sparse file, which nothing here reads. The other rows straddle entry 2^31."""
    mask = random_mask(40, 40, 0.3, 0).fill_diagonal_(False)
    mask[0] = mask[:, 0] = False
    small = sparse((randn(40, 40).abs() + 0.1 if weighted else 1) * mask.float(), mask)
    hole = 2**31 - small.num_entries // 2

    def mapped(name, tail):
        array = np.memmap(tmp_path / name, tail.numpy().dtype, "w+", shape=hole + len(tail))
        array[hole:] = tail
        return torch.from_numpy(array)

    indptr = small.pattern.indptr.long() + hole * (torch.arange(41) > 0)
    pattern = Pattern(indptr, mapped("indices", small.pattern.indices), 40)
    huge = SparseMatrix(pattern, mapped("values", small.values)) if weighted else unweighted(pattern)
    rows, x, seeds = torch.tensor([39, 1, 20]), randn(40, 5), torch.arange(1, 40)
    assert huge.num_entries > 2**31
    close(huge.take_rows(rows).to_dense(), small.to_dense()[rows])
    close(spmm(huge.row_range(1, 40), x), spmm(small, x)[1:])
    tail = Pattern(indptr[1:], pattern.indices, 40)  # The kernels themselves, on offsets past 2^31.
    if weighted:
        close(SparseMatrix(tail, huge.values).row_sums(), small.row_sums()[1:])
    around = Sampler(40).sample(huge, rows, [-1, -1], 0)
    inner, outer = around.blocks_of(huge)
    close(spmm(outer, spmm(inner, x[around.nodes])), spmm(small, spmm(small, x))[rows])
    drawn = Sampler(40).sample(huge, seeds, [2], 0)
    assert mask[seeds[drawn.pattern.rows], drawn.nodes[drawn.pattern.indices]].all() and drawn.pattern.num_entries == 78
    assert not weighted or drawn.entries.max() >= 2**31
    starts = torch.arange(40, dtype=torch.int32) * 3
    strangers = [sample_non_neighbors(one, seeds, starts, 117, seeds, 0)[0] for one in (pattern, small.pattern)]
    assert torch.equal(*strangers)
