"""A graph's node types and relations, and what a model keeps of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dglgcl._graph import Typed, edge_weights, edges_of, fingerprint, node_types_of, relations_of, undirected
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError
from dglgcl_kernels import Pattern, SparseMatrix

MOST_RELATIONS = 4096
"""A model tells the commonest ones apart. The edges of the others are still edges."""
MOST_PATHS = 8
_LEAST_SHARE = 0.02  # Of the nodes, on a path that is worth a scale.


class TypeSchema(NamedTuple):
    node_types: list[str]
    relations: list[str]
    """The commonest first."""
    paths: list[list[int]]
    """For each path that the readout follows: its place in `relations`, and 1 if it goes against the edges."""


def _renumbered(typed: Typed, known: list[str]) -> Tensor:
    """-1 for a name that is not known."""
    place = {name: at for at, name in enumerate(known)}
    return torch.tensor([place.get(name, -1) for name in typed[1]], dtype=torch.int32).index_select(0, typed[0])


@dataclass(frozen=True)
class Types:
    """On the host, beside the one adjacency. The edges are those that were listed, without loops."""

    size: int
    nodes: Typed | None
    edges: Typed | None
    ends: Tensor
    weights: Tensor | None

    @staticmethod
    def of(graph: Any) -> "Types | None":
        nodes, edges = node_types_of(graph), relations_of(graph)
        if edges is None:
            return nodes and Types(graph.num_nodes(), nodes, None, torch.zeros(2, 0, dtype=torch.int32), None)
        ends, weights = torch.stack(edges_of(graph)).int().cpu(), edge_weights(graph)
        kept = (ends[0] != ends[1]) & (True if weights is None else weights.cpu() > 0)
        weights = None if weights is None else weights.cpu()[kept]
        return Types(graph.num_nodes(), nodes, (edges[0][kept], edges[1]), ends[:, kept], weights)

    @cached_property
    def digest(self) -> Tensor:
        named = [typed for typed in (self.nodes, self.edges) if typed]
        arrays = [self.ends.numpy(), *(numbers.int().numpy() for numbers, _ in named)]
        return torch.tensor(list(bytes.fromhex(digest_of(arrays, [names for _, names in named]))), dtype=torch.uint8)

    def schema(self) -> TypeSchema:
        """Of two paths that are the same, such as a relation and the reverse of its inverse, one is kept."""
        names, paths = list[str](), dict[bytes, list[int]]()
        if self.edges:
            counts = self.edges[0].bincount(minlength=1)
            order = counts.argsort(descending=True, stable=True)[: min(MOST_RELATIONS, int(counts.count_nonzero()))]
            names = [self.edges[1][at] for at in order.tolist()]
        relations = self.relation_numbers(TypeSchema([], names, []))
        for at in range(min(len(names), 2 * MOST_PATHS)):
            for against in (0, 1) if len(paths) < MOST_PATHS else ():
                nodes, matrix = self.path(relations == at, against)
                if len(nodes) >= _LEAST_SHARE * self.size:
                    paths.setdefault(fingerprint(nodes, matrix).numpy().tobytes(), [at, against])
        return TypeSchema(list(self.nodes[1]) if self.nodes else [], names, list(paths.values())[:MOST_PATHS])

    def relation_numbers(self, schema: TypeSchema) -> Tensor:
        return _renumbered(self.edges, schema.relations) if self.edges else self.ends[0]

    def path(self, edges: Tensor, against: int) -> tuple[Tensor, SparseMatrix]:
        """The nodes on these edges, and for each a row with the nodes that it points to.

        A relation between two kinds of node leads nowhere after one step, so it is followed there and back.
        """
        ends = self.ends[:, edges].flip([0] * against)
        is_end = torch.zeros(2, self.size, dtype=torch.bool).scatter_(1, ends.long(), True)
        on_path = is_end.any(0)
        nodes, (sources, targets) = on_path.nonzero()[:, 0], (on_path.cumsum(0) - 1)[ends]
        weights = None if self.weights is None else self.weights[edges]
        if not is_end.all(0).any():
            return nodes, undirected(sources, targets, len(nodes), weights)
        reverse, positions = Pattern.from_pairs(targets, sources, (len(nodes), len(nodes)))
        matrix = SparseMatrix.ones(reverse) if weights is None else SparseMatrix(reverse, weights[positions])
        return nodes, matrix.transpose()  # Its rows are sorted.

    def roles(self, schema: TypeSchema) -> SparseMatrix:
        """For each node, the logarithm of how often each relation leaves it and reaches it; and a one for its type."""
        relations, count = self.relation_numbers(schema), len(schema.relations)
        rows, columns = [*self.ends[:, relations >= 0]], [relations[relations >= 0] + at for at in (0, count)]
        if self.nodes:
            kinds = _renumbered(self.nodes, schema.node_types)
            rows, columns = [*rows, (kinds >= 0).nonzero()[:, 0].int()], [*columns, kinds[kinds >= 0] + 2 * count]
        width = role_width(schema)
        pattern = Pattern.from_pairs(torch.cat(columns), torch.cat(rows), (width, self.size))[0].transposed[0]
        first = torch.ones(pattern.num_entries, dtype=torch.bool)
        first[1:] = (pattern.indices.diff() != 0) | (pattern.rows.diff() != 0)
        distinct, starts = pattern.select(first)
        return SparseMatrix(distinct, starts.diff(append=starts.new_tensor([len(first)])).float().log1p_())

    def of_pairs(self, schema: TypeSchema, pairs: Pattern) -> Tensor:
        """For each entry (i, j) of sorted rows, one more than the number of the rarest relation from i to j, or 0."""
        keys, listed = pairs.rows.cpu().long() * self.size + pairs.indices.cpu(), self.ends.long()
        places = torch.searchsorted(keys, listed[0] * self.size + listed[1])
        numbers = torch.zeros(len(keys), dtype=torch.int32)
        return numbers.scatter_reduce_(0, places, self.relation_numbers(schema) + 1, "amax").to(pairs.device)


def role_width(schema: TypeSchema) -> int:
    return 2 * len(schema.relations) + len(schema.node_types)


def checked_types(types: Types | None, schema: TypeSchema) -> Types:
    """A model that was fitted with types would misread a graph that has lost them."""
    for what, known, given in [
        ("relations", schema.relations, types and types.edges),
        ("node types", schema.node_types, types and types.nodes),
    ]:
        if known and not (given and {*given[1]} & {*known}):
            raise InputError(f"this model was fitted with {what}, such as {known[0]!r}, and the graph has none of them")
    assert types is not None
    return types
