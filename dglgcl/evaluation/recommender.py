"""The link score of a bipartite graph: a smooth filter on the singular vectors of its degree-weighted matrix."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dglgcl._graph import undirected
from dglgcl._utils.randomness import Draws
from dglgcl.encoders.basis import leading_subspace
from dglgcl_kernels import Pattern, SparseMatrix, reusing_memory, spmm

from .ranking import Factors, Ranking

_WIDTH, _NARROW_WIDTH, _NARROW_FROM = 256, 64, 500_000
_HELD_SHARE, _LEAST_HELD, _JUDGES, _JUDGED_AT = 0.1, 50, 2500, 20


class Filter(NamedTuple):
    """With M = D^-asking A D^-offered = U S V^T, the scores are M V g(S) V^T D^(offered + popularity)."""

    asking: float = 0.5
    offered: float = 0.25
    rank: int = 32
    """g is a half at this singular value."""
    steepness: float = 4
    popularity: float = 0.0


_CHOICES: dict[str, tuple[Any, ...]] = {
    "rank": (2, 4, 8, 16, 32, 64, 128, 256),
    "steepness": (2, 4, 8, 64),
    "popularity": (-0.2, -0.1, 0.0, 0.1, 0.2),
}
_DEGREE_POWERS = ((0.5, 0.25), (0.0, 0.0), (0.5, 0.5))


class Spectrum:
    """Of the rows of one `side` of a graph or, without one, of all. Weights are ignored."""

    def __init__(self, graph: Pattern, side: Tensor | None, asking: float = 0.0, offered: float = 0.0) -> None:
        self._degrees, matrix = graph.indptr.diff().float().clamp_(min=1), SparseMatrix.ones(graph)
        matrix = matrix if side is None else matrix.select(side[graph.rows])
        left, right = self._degrees**-asking, self._degrees**-offered
        matrix = matrix.scaled(left, right)
        width = _WIDTH if graph.num_rows < _NARROW_FROM else _NARROW_WIDTH
        self._axes = leading_subspace(matrix, width, Draws(0, "spectrum")).flip(1)
        self._images = spmm(matrix, self._axes)
        self._strengths = torch.linalg.vector_norm(self._images, dim=0)
        self._images /= left[:, None]  # No row's ranking changes, and the other side can ask too.

    def truncated(self) -> Iterator[Factors]:
        """The plain truncated SVD, at each rank."""
        return (Factors(self._images[:, :rank], self._axes[:, :rank]) for rank in _CHOICES["rank"])

    def filtered(self, how: Filter) -> Factors:
        half = self._strengths[min(how.rank, len(self._strengths)) - 1]
        gains = ((self._strengths / half).log() * how.steepness).sigmoid()
        return Factors(self._images * gains, self._axes * (self._degrees ** (how.offered + how.popularity))[:, None])


def _climbed(how: Filter, merit: Callable[[Filter], float]) -> tuple[float, Filter]:
    tried = {how: merit(how)}
    for name in (*_CHOICES, "rank"):
        options = [how._replace(**{name: value}) for value in _CHOICES[name]]
        tried |= {option: merit(option) for option in options if option not in tried}
        how = max(tried, key=tried.__getitem__)
    return tried[how], how


def _tuned(graph: Pattern, side: Tensor) -> Filter:
    """On a tenth of the graph's own edges."""
    edges = torch.stack([graph.rows, graph.indices])[:, side[graph.rows]].long()
    if (count := int(_HELD_SHARE * edges.shape[1])) < _LEAST_HELD:
        return Filter()
    held, kept = edges[:, Draws(0, "filter").permutation(edges.shape[1])].tensor_split([count], 1)
    rest = undirected(kept[0], kept[1], graph.num_rows).pattern
    ranking, results = Ranking(rest, held, side, _JUDGES), []
    for powers in _DEGREE_POWERS:
        spectrum = Spectrum(rest, side, *powers)

        def merit(how: Filter, spectrum: Spectrum = spectrum) -> float:
            return ranking.recall(spectrum.filtered(how), _JUDGED_AT)

        results.append(_climbed(Filter(*powers), merit))
    return max(results)[1]


@reusing_memory()
def link_factors(graph: Pattern, side: Tensor) -> Tensor:
    """A row for each node. Two nodes of different sides score the product of theirs."""
    how = _tuned(graph, side)
    asking, offered = Spectrum(graph, side, how.asking, how.offered).filtered(how)
    return asking.where(side[:, None], offered)
