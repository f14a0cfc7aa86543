"""Scores for embeddings and learned graphs, beside their baselines."""

from .clustering import clustering_scores
from .gcn import Classifier, gcn_score
from .links import link_scores, split_edges
from .probe import Probe, fit_probe, probe_score
from .smoothness import smoothness
from .suite import evaluate, evaluate_links, validation_score
from .task import Score, Task

__all__ = [
    "Classifier",
    "Probe",
    "Score",
    "Task",
    "clustering_scores",
    "evaluate",
    "evaluate_links",
    "fit_probe",
    "gcn_score",
    "link_scores",
    "probe_score",
    "smoothness",
    "split_edges",
    "validation_score",
]
