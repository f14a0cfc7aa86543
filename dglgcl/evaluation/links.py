"""Link prediction: edges are held out, and a model that never saw them ranks them against non-edges."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dglgcl._graph import (
    Typed,
    dgl,
    edge_weights,
    edges_of,
    node_types_of,
    relations_of,
    set_node_types,
    set_relations,
    to_adjacency,
    to_dgl,
    undirected,
)
from dglgcl._inputs import graph_ids
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import Pattern, sddmm, unit_rows

from .ranking import Factors, Ranking
from .recommender import Spectrum, link_factors

VALID_SHARE, TEST_SHARE = 0.05, 0.1


class Pairs(NamedTuple):
    ends: Tensor
    """(2, m) node ids."""
    is_edge: Tensor


@dataclass(frozen=True)
class EdgeSplit:
    graph: dgl.DGLGraph
    """Without the held-out edges, in either direction."""
    valid: Pairs
    test: Pairs
    side: Tensor | None = None
    """In a bipartite graph, which nodes are of the first type."""


def first_side(graph: Pattern, kinds: Typed | None) -> Tensor | None:
    """Which nodes are of the first type, if there are two and every edge joins one of each."""
    if kinds is None or len(kinds[1]) != 2 or not graph.num_entries:
        return None
    side = kinds[0] == 0
    return side if (side[graph.rows] != side[graph.indices]).all() else None


def _non_edges(edge_keys: Tensor, size: int, count: int, side: Tensor | None, draws: Draws) -> Tensor:
    """Distinct uniform pairs as keys i * size + j with i < j, like the sorted `edge_keys`; across any sides."""
    pools = [torch.arange(size)] * 2 if side is None else [side.nonzero()[:, 0], (~side).nonzero()[:, 0]]
    pairs = len(pools[0]) * len(pools[1])
    available = (size * (size - 1) // 2 if side is None else pairs) - len(edge_keys)
    if available < count:
        raise InputError(f"link prediction needs {count:,} pairs without an edge, and this graph has {available:,}")
    keys = edge_keys[:0]
    while len(keys) < count:
        ends = [pool[draws.integers(len(pool), count * pairs // available)] for pool in pools]
        low, high = torch.stack(ends).sort(0).values
        drawn = low * size + high
        is_edge = edge_keys[torch.searchsorted(edge_keys, drawn).clamp_(max=len(edge_keys) - 1)] == drawn
        keys = torch.cat([keys, drawn[(low != high) & ~is_edge]]).unique()
    return keys[draws.subset(len(keys), count)]


def split_edges(
    graph: dgl.DGLGraph | None, seed: int = 0, shares: tuple[float, float] = (VALID_SHARE, TEST_SHARE)
) -> EdgeSplit:
    """Hold out 5% of the undirected edges for validation and 10% for the test, each with as many non-edges."""
    if graph is None:
        raise InputError("link prediction needs a graph")
    adjacency, draws = to_adjacency(graph), Draws(seed, "held-out edges")
    once, size = adjacency.select(adjacency.pattern.rows < adjacency.pattern.indices), len(adjacency)
    side = first_side(adjacency.pattern, node_types_of(graph))
    keys = once.pattern.rows.long() * size + once.pattern.indices
    valid, test = (int(share * len(keys)) for share in shares)
    if not valid:
        raise InputError(f"link prediction needs at least {1 / shares[0]:.0f} edges, not {len(keys)}")
    held, kept = draws.permutation(len(keys)).tensor_split([valid + test])
    both = torch.stack([keys[held], _non_edges(keys, size, valid + test, side, draws)], 1).view(-1)
    ends, is_edge = torch.stack([both // size, both % size]), torch.arange(len(both)) % 2 == 0
    parts = zip(ends.tensor_split([2 * valid], 1), is_edge.tensor_split([2 * valid]), strict=True)
    if relations := relations_of(graph):
        sources, targets = (side.cpu().long() for side in edges_of(graph))
        stays = torch.isin(sources.minimum(targets) * size + sources.maximum(targets), keys[kept])
        remaining = dgl.graph((sources[stays], targets[stays]), num_nodes=size)
        set_relations(remaining, relations[0][stays], relations[1])
        if (weights := edge_weights(graph)) is not None:
            remaining.edata["w"] = weights.cpu()[stays]
    else:
        rest = undirected(once.pattern.rows[kept], once.pattern.indices[kept], size, once.values[kept])
        remaining = to_dgl(rest.pattern, rest.values)
    if kinds := node_types_of(graph):
        set_node_types(remaining, *kinds)
    remaining.ndata.update({name: rows.cpu() for name, rows in graph.ndata.items() if name == "feat"})
    remaining.node_ids = graph_ids(graph)
    for_validation, for_test = (Pairs(*part) for part in parts)
    return EdgeSplit(remaining, for_validation, for_test, side)


def ranking_scores(scores: Tensor, pairs: Pairs) -> dict[str, float]:
    """ROC-AUC and average precision, in percent."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    arrays = pairs.is_edge.numpy(), scores.numpy(force=True)
    return {"auc": 100 * float(roc_auc_score(*arrays)), "ap": 100 * float(average_precision_score(*arrays))}


def link_scores(embeddings: Tensor, pairs: Pairs) -> dict[str, float]:
    """A pair is ranked by the cosine of its ends."""
    first, second = pairs.ends.to(embeddings.device)
    pattern, positions = Pattern.from_pairs(first, second, (len(embeddings), len(embeddings)))
    cosines = sddmm(pattern, unit_rows(embeddings))
    return ranking_scores(torch.empty_like(cosines).index_put_((positions,), cosines), pairs)


class LinkJudge:
    """All the link scores of one split."""

    def __init__(self, edges: EdgeSplit) -> None:
        self._graph, self._side = to_adjacency(edges.graph).pattern, edges.side
        self._pairs = {"valid": edges.valid, "test": edges.test}
        valid, test = (pairs.ends[:, pairs.is_edge] for pairs in self._pairs.values())
        seen = self._graph.union(undirected(valid[0], valid[1], self._graph.num_rows).pattern)[0]
        self._rankings = {"valid": Ranking(self._graph, valid, self._side), "test": Ranking(seen, test, self._side)}

    def scores(self, factors: Factors) -> dict[str, dict[str, float]]:
        results = {}
        for part, pairs in self._pairs.items():
            ends = pairs.ends if self._side is None else pairs.ends.where(self._side[pairs.ends[0]], pairs.ends.flip(0))
            products = [torch.linalg.vecdot(factors.asking[i], factors.offered[j]) for i, j in ends.split(2**14, 1)]
            results[part] = ranking_scores(torch.cat(products), pairs) | self._rankings[part].scores(factors)
        return results

    def baselines(self) -> dict[str, Any]:
        """What needs no embedding. Validation edges pick the rank of the SVD."""
        degrees, validation = self._graph.indptr.diff().float()[:, None] + 1, self._rankings["valid"]
        svds = Spectrum(self._graph, self._side).truncated()
        subjects = {"popularity": Factors(degrees, degrees)}
        subjects["svd"] = max(svds, key=validation.recall)
        if self._side is not None:
            subjects["link_score"] = Factors(rows := link_factors(self._graph, self._side), rows)
        return {subject: self.scores(factors) for subject, factors in subjects.items()}
