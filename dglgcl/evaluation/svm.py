"""Scoring embeddings of graphs: an RBF-kernel SVM under stratified 10-fold cross-validation."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..progress import task
from ..randomness import Draws
from .metrics import Score

PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)
MOST_GRAPHS = 6000
_ENOUGH_TO_CHOOSE = 500


def _folds(labels: NDArray[Any], count: int, seed: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    from sklearn.model_selection import StratifiedKFold

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # A class with fewer graphs than there are folds.
        return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels))


def can_cross_validate(labels: Tensor) -> bool:
    """Two classes must reach every fold."""
    return int((labels[labels >= 0].bincount() >= 10).sum()) >= 2


def svm_score(embeddings: Tensor, labels: Tensor, seed: int = 0) -> Score:
    """Inner folds of each training part choose C, and give `valid`. Of five, as many are used as hold 500 graphs."""
    from sklearn.svm import SVC

    known = (labels >= 0).nonzero()[:, 0]
    known = known[Draws(seed, "svm").subset(len(known), MOST_GRAPHS)]
    x, y = embeddings.cpu()[known].double(), labels[known].numpy()
    kernel = torch.cdist(x, x).square_().div_(-x.shape[1] * x.var(correction=0) - 1e-30).exp_().numpy()

    def accuracies(train: NDArray[Any], held: NDArray[Any], penalties: Any) -> list[float]:
        within, across = kernel[np.ix_(train, train)], kernel[np.ix_(held, train)]
        return [100 * SVC(C=c, kernel="precomputed").fit(within, y[train]).score(across, y[held]) for c in penalties]

    def choose(fold: tuple[NDArray[Any], NDArray[Any]]) -> tuple[float, float]:
        train = fold[0]
        inner = _folds(y[train], 5, seed)[: math.ceil(5 * _ENOUGH_TO_CHOOSE / len(train))]
        means = np.mean([accuracies(train[part], train[held], PENALTIES) for part, held in inner], 0)
        return PENALTIES[means.argmax()], float(means.max())

    folds = _folds(y, 10, seed)
    with task("Cross-validating an SVM", None), ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        penalties, inner_scores = zip(*pool.map(choose, folds), strict=True)
    return Score(
        float(np.mean(inner_scores)),
        lambda: float(np.mean([accuracies(*fold, [c]) for fold, c in zip(folds, penalties, strict=True)])),
    )
