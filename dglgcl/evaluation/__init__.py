"""Scores for embeddings and learned graphs, beside their baselines."""

from .clustering import clustering_scores
from .gcn import Classifier, gcn_score
from .metrics import Score, Task
from .probe import probe_score
from .suite import evaluate, validation_score

__all__ = [
    "Classifier",
    "Score",
    "Task",
    "clustering_scores",
    "evaluate",
    "gcn_score",
    "probe_score",
    "validation_score",
]
