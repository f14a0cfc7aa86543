"""k-means on embeddings, compared with the classes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl.knn.cells import k_means, nearest_cells
from dglgcl_kernels import rounding_factors, unit_rows

from .task import Task

_SEEDS = 10
_ITERATIONS = 20
_STARTING_ROWS, _FITTED_ROWS, _SCORED_ROWS = 1000, 5000, 30_000
_FEW_CLUSTERS = 100
MOST_CLUSTERS = 5000


def compare_clusters(labels: ArrayLike, clusters: ArrayLike) -> dict[str, float]:
    """In percent. Accuracy and macro-F1 are taken after the best one-to-one matching of clusters to classes."""
    from sklearn import metrics

    counts = metrics.cluster.contingency_matrix(labels, clusters)
    classes, matched = linear_sum_assignment(counts, maximize=True)
    hits = counts[classes, matched]
    return {
        "accuracy": 100 * float(hits.sum() / counts.sum()),
        "nmi": 100 * float(metrics.normalized_mutual_info_score(labels, clusters)),
        "f1": 100 * float((2 * hits / (counts.sum(1)[classes] + counts.sum(0)[matched])).sum() / len(counts)),
        "ari": 100 * float(metrics.adjusted_rand_score(labels, clusters)),
    }


def clustering_scores(embeddings: Tensor, task: Task) -> dict[str, float]:
    """Means over ten k-means seeds, on up to 30,000 labelled nodes. Each fit sees 5,000 unit rows, or 4 for a class.

    The work grows with the classes, so past 100 there are fewer seeds, and they start from random rows.
    """
    from sklearn.cluster import kmeans_plusplus

    labelled, count = (task.labels >= 0).nonzero()[:, 0], task.num_outputs
    labelled = labelled[Draws(0, "scored").subset(len(labelled), _SCORED_ROWS).sort().values]
    points, runs = unit_rows(embeddings[labelled]).cpu(), []
    for seed in range(max(1, min(_SEEDS, _SEEDS * _FEW_CLUSTERS // count))):
        sample = points[Draws(seed, "k-means").subset(len(points), max(_FITTED_ROWS, 4 * count))]
        starts = np.arange(count)
        if count <= _FEW_CLUSTERS:
            starts = kmeans_plusplus(sample[:_STARTING_ROWS].double().numpy(), count, random_state=seed)[1]
        with rounding_factors():
            clusters = nearest_cells(k_means(sample, sample[starts], _ITERATIONS), points, 1)[:, 0]
        runs.append(compare_clusters(task.labels[labelled].numpy(), clusters.numpy()))
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
