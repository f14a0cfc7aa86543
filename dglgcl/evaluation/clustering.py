"""k-means on embeddings, compared with the classes."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import unit_rows

from .task import Task

_SEEDS = 10
_FITTED_ROWS = 20_000
_SCORED_ROWS = 200_000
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
    """Means over ten k-means seeds, on up to 200,000 labelled nodes. Each fit sees 20,000 unit rows at most.

    The work grows with the classes, so past 100 there are fewer seeds, iterations and scored rows.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    share = min(1, _FEW_CLUSTERS / task.num_outputs)
    quick = {} if share == 1 else {"init": "random", "max_iter": 10}  # k-means++ makes a pass for every cluster.
    labelled, scored = (task.labels >= 0).nonzero()[:, 0], max(_FITTED_ROWS, round(share * _SCORED_ROWS))
    labelled = labelled[Draws(0, "scored").subset(len(labelled), scored).sort().values]
    points, labels = unit_rows(embeddings.cpu()[labelled]), task.labels[labelled].numpy()
    runs = []
    for seed in range(max(1, round(share * _SEEDS))):
        sample = points[Draws(seed, "k-means").subset(len(points), _FITTED_ROWS)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than classes; the scores show it.
            means = KMeans(task.num_outputs, n_init=1, random_state=seed, **quick).fit(sample.numpy())
        runs.append(compare_clusters(labels, means.predict(points.numpy())))
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
