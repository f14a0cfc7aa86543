"""The degree-corrected stochastic block model, in time linear in the edges."""

import math

import numpy as np
import torch

from dglgcl._graph import dgl, to_dgl, undirected
from dglgcl._utils.errors import InputError


def block_model(
    num_nodes: int, num_blocks: int, mean_degree: float, ratio: float, exponent: float, *, seed: int = 0
) -> dgl.DGLGraph:
    """An undirected graph, with each node's block in ndata["block"].

    A pair's rate is the product of two propensities, times `ratio` inside a block. Propensities have a density in
    proportion to x^-exponent from 1 to sqrt(num_nodes). `mean_degree` counts repeats and loops, which are removed.
    """
    if not (1 <= num_blocks <= min(num_nodes, 4096) and 0 <= mean_degree * num_nodes < 2**31):
        raise InputError(f"{num_nodes} nodes cannot have {num_blocks} blocks and a mean degree of {mean_degree}")
    if not (ratio > 0 and exponent > 1):
        raise InputError(f"ratio must be above 0 and exponent above 1, not {ratio} and {exponent}")
    random = np.random.default_rng(seed)
    blocks, power = random.integers(num_blocks, size=num_nodes), 1 - exponent
    propensities = (1 + random.random(num_nodes) * (num_nodes ** (power / 2) - 1)) ** (1 / power)
    masses = np.bincount(blocks, propensities, num_blocks)
    rates = np.outer(masses, masses) * (1 + (ratio - 1) * np.eye(num_blocks))
    counts = random.poisson(rates * (num_nodes * mean_degree / 2 / rates.sum()))
    sides = np.concatenate(np.divmod(np.repeat(np.arange(num_blocks**2), counts.ravel()), num_blocks)).astype(np.int16)
    ends, by_side = np.empty(len(sides), np.int32), np.argsort(sides, kind="stable")  # A radix sort.
    for block, slots in enumerate(np.split(by_side, np.bincount(sides, minlength=num_blocks).cumsum()[:-1])):
        if len(slots):  # A multinomial and a shuffle draw all of a block's ends, without a search.
            nodes = np.flatnonzero(blocks == block)
            times = random.multinomial(len(slots), propensities[nodes] / masses[block])
            ends[slots] = random.permutation(np.repeat(nodes, times))
    sources, targets = torch.from_numpy(ends).view(2, -1)
    graph = to_dgl(undirected(sources, targets, num_nodes).pattern)
    graph.ndata["block"] = torch.from_numpy(blocks)
    return graph


def generate_graphs(count: int, min_nodes: int = 100, max_nodes: int = 500, *, seed: int = 0) -> list[dgl.DGLGraph]:
    """Each draws its size, 2 to 10 blocks, a mean degree of 3 to 30, a ratio of 3 to 6 and an exponent of 2 to 10."""
    if not 10 <= min_nodes <= max_nodes:
        raise InputError(f"min_nodes must be from 10 to max_nodes={max_nodes}, not {min_nodes}")
    random = np.random.default_rng(seed)
    return [
        block_model(
            int(random.integers(min_nodes, max_nodes, endpoint=True)),
            int(random.integers(2, 10, endpoint=True)),
            math.exp(random.uniform(math.log(3), math.log(30))),
            random.uniform(3, 6),
            random.uniform(2, 10),
            seed=int(random.integers(2**63)),
        )
        for _ in range(count)
    ]
