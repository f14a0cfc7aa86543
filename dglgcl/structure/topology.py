"""Vectors whose inner products approximate a Weisfeiler-Lehman kernel between the surroundings of nodes."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from dglgcl._graph import dgl, to_adjacency, to_scipy
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime, running
from dglgcl.settings import Seed, Settings
from dglgcl_kernels import Pattern, SparseMatrix, ego_members, new_floats, spmm, subtree_labels, walk_members

_MEMBERS_AT_ONCE = 2**20
_WalkBias = Annotated[float, Field(ge=0.001, le=1000)]


class TopologySettings(Settings):
    subgraphs: Literal["walks", "ego"] = "walks"
    """What surrounds a node in the topology view: what its node2vec `walks` visit, or its `ego` network."""
    num_walks: Annotated[int, Field(ge=1, le=10_000)] = 30
    """Walks from each node."""
    walk_length: Annotated[int, Field(ge=2, le=1000)] = 10
    """Nodes in a walk, the root included."""
    walk_p: _WalkBias = 0.01
    """The return parameter of node2vec."""
    walk_q: _WalkBias = 8
    """The in-out parameter of node2vec."""
    ego_hops: Annotated[int, Field(ge=1, le=100)] = 1
    """The radius of an ego network."""
    max_subgraph: Annotated[int, Field(ge=2, le=4096)] = 128
    """The most nodes in a subgraph. It bounds the work for a root, whatever the degrees."""
    wl_iterations: Annotated[int, Field(ge=0, le=32)] = 6
    """Rounds of Weisfeiler-Lehman refinement. 0 compares degree histograms."""
    landmarks: Annotated[int, Field(ge=1, le=4096)] = 200
    """Of the Nystrom factor, and so the most columns that topology vectors have."""


class _Seeded(TopologySettings):
    seed: Seed


def _labels(graph: Pattern, roots: Tensor, s: TopologySettings, seed: int) -> tuple[Tensor, Tensor]:
    """The labels of all iterations in each root's subgraph, as row offsets and values."""
    if s.subgraphs == "ego":
        members = ego_members(graph, roots, s.max_subgraph, s.ego_hops, seed)
    else:
        members = walk_members(graph, roots, s.max_subgraph, s.num_walks, s.walk_length, s.walk_p, s.walk_q, seed)
    return members.indptr * (s.wl_iterations + 1), subtree_labels(graph, members, s.wl_iterations).view(-1)


def _counts(indptr: Tensor, labels: Tensor, known: Tensor) -> SparseMatrix:
    """How often each root has each of the sorted labels `known`; repeated entries add up."""
    places = torch.searchsorted(known, labels, out_int32=True).clamp_(max=len(known) - 1)
    return SparseMatrix.ones(Pattern(indptr, places, len(known)).select(known.index_select(0, places) == labels)[0])


def nystrom_vectors(graph: Pattern, s: TopologySettings, seed: int, runtime: Runtime = PLAIN) -> Tensor:
    """K_nm U diag(eigenvalues)^-1/2. No label is kept for longer than its batch of roots."""
    graph, draws = graph.moved(torch.Tensor.cpu), Draws(seed, "topology")
    walk_seed = draws.seed()
    indptr, labels = _labels(graph, draws.subset(graph.num_rows, s.landmarks), s, walk_seed)
    known = labels.unique()
    landmarks = to_scipy(_counts(indptr, labels, known)).astype("float64")
    eigenvalues, axes = torch.linalg.eigh(torch.from_numpy((landmarks @ landmarks.T).toarray()))
    kept = eigenvalues > 1e-8 * eigenvalues[-1]  # Equal landmarks make the kernel singular.
    factor = torch.from_numpy(landmarks.T @ (axes[:, kept] * eigenvalues[kept].rsqrt()).flip(1).numpy()).float()
    vectors = new_floats(graph.num_rows, factor.shape[1], device=factor.device)
    batches = torch.arange(graph.num_rows).split(_MEMBERS_AT_ONCE // s.max_subgraph)

    def compute(roots: Tensor) -> Tensor:
        return spmm(_counts(*_labels(graph, roots, s, walk_seed), known), factor)

    for roots, rows in zip(batches, runtime.map(compute, batches, "Topology vectors"), strict=True):
        vectors[roots] = rows
    return vectors


def topology_vectors(graph: dgl.DGLGraph, *, seed: int = 0, progress: bool = False, **settings: Any) -> Tensor:
    """A float32 row for each node, with at most `landmarks` columns. Nodes in like surroundings get like rows.

    The settings are the fields of `TopologySettings`. Rows from different calls cannot be compared.
    """
    checked = _Seeded.checked(settings | {"seed": seed})
    with running(progress, lambda: "lower landmarks") as runtime:
        return nystrom_vectors(to_adjacency(graph, weighted=False).pattern, checked, checked.seed, runtime)
