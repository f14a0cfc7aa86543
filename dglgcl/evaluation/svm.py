"""Scoring embeddings of graphs: an RBF-kernel SVM under stratified 10-fold cross-validation."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._utils.randomness import Draws

from .task import Score

PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)
MOST_GRAPHS = 6000
_ENOUGH_TO_CHOOSE = 500


def _percent(svm: Any, kernel: NDArray[Any], labels: NDArray[Any]) -> float:
    return 100 * svm.score(kernel, labels)


def can_cross_validate(labels: Tensor) -> bool:
    """Two classes must reach every fold."""
    return int((labels[labels >= 0].bincount() >= 10).sum()) >= 2


def svm_score(embeddings: Tensor, labels: Tensor, seed: int = 0) -> Score:
    """Inner folds of each training part choose C, and give `valid`. Of five, as many are used as hold 500 graphs."""
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.svm import SVC

    known = (labels >= 0).nonzero()[:, 0]
    known = known[Draws(seed, "svm").subset(len(known), MOST_GRAPHS)]
    x, y = embeddings.cpu()[known].double(), labels[known].numpy()
    kernel = torch.cdist(x, x).square_().div_(-x.shape[1] * x.var(correction=0) - 1e-30).exp_().numpy()

    def folds(count: int, labels: NDArray[Any]) -> list[Any]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A class with fewer graphs than there are folds.
            return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels))

    def search(train: NDArray[Any], inner: list[Any]) -> Any:
        grid = GridSearchCV(SVC(kernel="precomputed"), {"C": PENALTIES}, scoring=_percent, cv=inner, refit=False)
        return grid.fit(kernel[np.ix_(train, train)], y[train])

    def test(train: NDArray[Any], held: NDArray[Any], found: Any) -> float:
        svm = SVC(kernel="precomputed", **found.best_params_).fit(kernel[np.ix_(train, train)], y[train])
        return _percent(svm, kernel[np.ix_(held, train)], y[held])

    trains, helds = zip(*folds(10, y), strict=True)
    inners = [folds(5, y[train])[: math.ceil(5 * _ENOUGH_TO_CHOOSE / len(train))] for train in trains]
    with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        searches = list(pool.map(search, trains, inners))
    valid = float(np.mean([found.best_score_ for found in searches]))
    return Score(valid, lambda: float(np.mean(list(map(test, trains, helds, searches)))))
