"""How well a pre-trained model orders nodes by their centralities."""

import numpy as np
from scipy.stats import spearmanr

from .._dgl import dgl
from ..methods.structural import StructuralPretraining
from ..randomness import Draws
from ..structure import CENTRALITIES, centralities, generate_graphs

_HELD_OUT = 32


def held_out_graphs(model: StructuralPretraining) -> list[dgl.DGLGraph]:
    s = model.settings
    return generate_graphs(_HELD_OUT, s.min_nodes, s.max_nodes, seed=Draws(s.seed, "held-out graphs").seed())


def ranking_correlations(
    models: dict[str, StructuralPretraining], graphs: list[dgl.DGLGraph]
) -> dict[str, dict[str, float]]:
    """Spearman's, as a mean over the graphs, for each model and for the plain degree."""
    found: dict[str, list[list[float]]] = {subject: [] for subject in [*models, "degree"]}
    for graph in graphs:
        truth = centralities(graph).T
        scores = {subject: model.rank_nodes(graph).T for subject, model in models.items()}
        for subject, columns in (scores | {"degree": graph.in_degrees().expand_as(truth)}).items():
            found[subject].append([spearmanr(*pair).statistic for pair in zip(columns, truth, strict=True)])
    return {subject: dict(zip(CENTRALITIES, np.mean(rows, 0).tolist(), strict=True)) for subject, rows in found.items()}
