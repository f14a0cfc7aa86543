"""Graphs side by side: where their edges lie, their degrees, and how often an edge stays within a class."""

import numpy as np
import torch
from torch import Tensor

from dglgcl._utils.figures import Picture, ScoreTable, image_of, new_axes
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import SparseMatrix

_MOST_ROWS = 50_000
_BINS = 120


def _edges(graph: SparseMatrix, rows: Tensor) -> SparseMatrix:
    """Of these rows, without loops."""
    part = graph.take_rows(rows)
    return part.select(part.pattern.indices != rows[part.pattern.rows])


def _percent(part: Tensor, weights: Tensor) -> float | None:
    return 100 * float(weights[part].sum() / weights.sum()) if weights.sum() > 0 else None


def _facts(
    edges: SparseMatrix, rows: Tensor, given: SparseMatrix | None, labels: Tensor | None
) -> dict[str, float | None]:
    pattern, degrees = edges.pattern, edges.pattern.indptr.diff().float()
    facts: dict[str, float | None] = {"mean degree": float(degrees.mean()), "highest degree": float(degrees.max())}
    if given is not None:
        _, own_at, given_at = pattern.union(given.pattern)
        facts["weight on given edges (%)"] = _percent(torch.isin(own_at, given_at), edges.values)
    if labels is not None:
        first, second = labels[rows[pattern.rows]], labels[pattern.indices]
        known = (first >= 0) & (second >= 0)
        facts["homophily by edges (%)"] = _percent(first == second, known.float())
        facts["homophily by weight (%)"] = _percent(first == second, edges.values * known)
    return facts


def compare_graphs(
    title: str, caption: str, graphs: dict[str, SparseMatrix], given: SparseMatrix | None, labels: Tensor | None
) -> Picture:
    graphs = ({} if given is None else {"given graph": given}) | graphs
    size = len(next(iter(graphs.values())))
    rows = Draws(0, "report").subset(size, _MOST_ROWS).sort().values
    parts = {name: _edges(graph, rows) for name, graph in graphs.items()}
    by_degree, *by_class = new_axes(1 if labels is None else 1 + len(parts), 2.8 if len(parts) < 3 else 2.2)
    degrees = {name: part.pattern.indptr.diff().numpy() for name, part in parts.items()}
    steps = np.unique(np.geomspace(1, 2 + max(one.max() for one in degrees.values()), 30).round())
    for name, values in degrees.items():
        by_degree.hist(values, steps, histtype="step", label=name.split()[0], linewidth=1.5)
    by_degree.set(xscale="log", xlabel="degree", ylabel="nodes")
    by_degree.legend(frameon=False, fontsize="x-small")
    if labels is not None:
        place = labels.argsort(stable=True).argsort().numpy()
        for axes, (name, part) in zip(by_class, parts.items(), strict=True):
            ends = place[rows[part.pattern.rows].numpy()], place[part.pattern.indices.numpy()]
            density = np.histogram2d(*ends, min(size, _BINS), [[0, size]] * 2, weights=part.values.numpy())[0]
            axes.imshow(density**0.5, cmap="Blues")
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_title(name, fontsize="medium")
        caption += (
            " The squares are the matrices, with the nodes sorted by class: weight on the diagonal blocks is homophily."
        )
    caption += f" The figures are from the edges of {len(rows):,} random nodes." * (len(rows) < size)
    facts = {name: _facts(part, rows, parts.get("given graph"), labels) for name, part in parts.items()}
    return Picture(title, caption, image_of(by_degree), ScoreTable("Graph", list(next(iter(facts.values()))), facts))
