"""Scores for embeddings and learned graphs, beside their baselines."""

from .clustering import clustering_scores
from .gcn import Classifier, gcn_score
from .links import link_scores, split_edges
from .metrics import Score, Task
from .probe import probe_score
from .smoothness import smoothness
from .suite import evaluate, evaluate_links, validation_score

__all__ = [
    "Classifier",
    "Score",
    "Task",
    "clustering_scores",
    "evaluate",
    "evaluate_links",
    "gcn_score",
    "link_scores",
    "probe_score",
    "smoothness",
    "split_edges",
    "validation_score",
]
