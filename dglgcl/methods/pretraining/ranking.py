"""How well a pre-trained model orders nodes by their centralities."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from dglgcl._graph import dgl
from dglgcl._utils.randomness import Draws
from dglgcl.structure import CENTRALITIES, centralities, generate_graphs

from .settings import StructuralSettings

_HELD_OUT = 32


def held_out_graphs(s: StructuralSettings) -> list[dgl.DGLGraph]:
    return generate_graphs(_HELD_OUT, s.min_nodes, s.max_nodes, seed=Draws(s.seed, "held-out graphs").seed())


def ranking_correlations(
    models: dict[str, Callable[[dgl.DGLGraph], Tensor]], graphs: list[dgl.DGLGraph]
) -> dict[str, dict[str, float]]:
    """Spearman's, as a mean over the graphs, for each model and for the plain degree."""
    from scipy.stats import spearmanr

    found: dict[str, list[list[float]]] = {subject: [] for subject in [*models, "degree"]}
    for graph in graphs:
        truth = centralities(graph).T
        scores = {subject: rank(graph).T for subject, rank in models.items()}
        for subject, columns in (scores | {"degree": graph.in_degrees().expand_as(truth)}).items():
            found[subject].append([spearmanr(*pair).statistic for pair in zip(columns, truth, strict=True)])
    return {subject: dict(zip(CENTRALITIES, np.mean(rows, 0).tolist(), strict=True)) for subject, rows in found.items()}
