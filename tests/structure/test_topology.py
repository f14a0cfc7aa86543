import math
from collections import Counter

import dgl
import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl import InputError, topology_vectors
from dglgcl._graph.adjacency import to_adjacency
from dglgcl_kernels import Pattern, ego_members, subtree_labels, walk_members
from tests.support import close, seeds


def pattern_of(graph):
    return to_adjacency(dgl.from_networkx(graph)).pattern


def rows_of(members):
    return [row.tolist() for row in members.indices.split(members.indptr.diff().tolist())]


def subtree_counts(graph, iterations):
    """The textbook algorithm, with nested tuples as labels."""
    labels, counts = dict(graph.degree), Counter()
    for iteration in range(iterations + 1):
        counts.update((iteration, label) for label in labels.values())
        labels = {node: (labels[node], tuple(sorted(labels[other] for other in graph[node]))) for node in graph}
    return counts


def kernel(subgraphs, iterations):
    counts = [subtree_counts(subgraph, iterations) for subgraph in subgraphs]
    return torch.tensor([[sum(a[label] * b[label] for label in a) for b in counts] for a in counts]).double()


@given(st.integers(2, 25), st.sampled_from([0.1, 0.3]), st.integers(1, 2), st.integers(0, 3), seeds)
def test_with_every_node_a_landmark_the_kernel_is_exact(size, density, hops, iterations, seed):
    graph = nx.gnp_random_graph(size, density, seed)
    vectors = topology_vectors(dgl.from_networkx(graph), subgraphs="ego", ego_hops=hops, wl_iterations=iterations)
    close(vectors @ vectors.T, kernel([nx.ego_graph(graph, node, hops) for node in graph], iterations), 2e-3)


def test_labels_at_a_hub_are_those_of_the_induced_subgraph():
    graph, members = nx.wheel_graph(400), torch.tensor([[0, 5, 6, 7], [9, 0, 10, 11], [0, 20, 30, 31]])
    labels = subtree_labels(pattern_of(graph), Pattern.from_table(members, 400), 2).view(3, -1)
    ours = (labels[:, None, :, None] == labels[None, :, None, :]).sum((2, 3))
    close(ours, kernel([graph.subgraph(row) for row in members.tolist()], 2))


def test_nodes_in_the_same_role_on_a_barbell_coincide():
    graph = dgl.from_networkx(nx.barbell_graph(6, 5))
    vectors = topology_vectors(graph, subgraphs="ego", ego_hops=3)
    roles = torch.tensor([0, 0, 0, 0, 0, 1, 2, 3, 4, 3, 2, 1, 0, 0, 0, 0, 0])
    assert torch.equal((vectors[:, None] - vectors).norm(dim=2) < 1e-3, roles[:, None] == roles)


def test_refinement_tells_apart_what_degrees_cannot():
    tails = [nx.Graph([(0, 1), (1, 2), (2, 3), (3, 4), (at, 5)]) for at in (1, 2)]
    graph = dgl.from_networkx(nx.disjoint_union(*tails))
    plain, refined = (topology_vectors(graph, subgraphs="ego", ego_hops=5, wl_iterations=h) for h in (0, 1))
    assert torch.allclose(plain[0], plain[6]) and not torch.allclose(refined[0], refined[6], atol=0.1)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.2, 4), (3, 0.25)])
def test_a_walks_second_step_has_node2vecs_chances(p, q):
    # From 0 through 1, a walk goes back to 0, on to 2, which 0 knows, or away to 3 or 4.
    copies, piece = 6000, [(0, 1), (0, 2), (1, 2), (1, 3), (1, 4)]
    graph = nx.Graph([(5 * copy + a, 5 * copy + b) for copy in range(copies) for a, b in piece])
    walks = rows_of(walk_members(pattern_of(graph), 5 * torch.arange(copies), 9, 1, 3, p, q, 0))
    ends = Counter(walk[2] % 5 if len(walk) == 3 else 0 for walk in walks if walk[1] % 5 == 1)
    weights = {0: 1 / p, 2: 1, 3: 1 / q, 4: 1 / q}
    for end, weight in weights.items():
        assert math.isclose(ends[end] / ends.total(), weight / sum(weights.values()), abs_tol=0.03)


def test_a_hub_cannot_enlarge_a_subgraph():
    star, roots = pattern_of(nx.star_graph(5000)), torch.tensor([0, 7])
    for members in (ego_members(star, roots, 16, 2, 0), walk_members(star, roots, 16, 99, 10, 1, 1, 0)):
        assert all(len(set(row)) == len(row) == 16 and 0 in row for row in rows_of(members))
        assert [row[0] for row in rows_of(members)] == [0, 7]


def test_vectors_depend_on_the_seed_and_not_on_the_threads():
    graph, threads = dgl.from_networkx(nx.barabasi_albert_graph(300, 3, 0)), torch.get_num_threads()
    first = topology_vectors(graph, landmarks=20)
    torch.set_num_threads(1)
    try:
        close(topology_vectors(graph, landmarks=20), first)
    finally:
        torch.set_num_threads(threads)
    assert not torch.equal(topology_vectors(graph, landmarks=20, seed=1), first)
    with pytest.raises(InputError, match="walk_p=0"):
        topology_vectors(graph, walk_p=0)
