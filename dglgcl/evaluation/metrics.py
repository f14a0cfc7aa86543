"""Measures of predictions against a table of targets, whose NaN cells count in none. Shares are in percent."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def _known_columns(truth: Tensor, predicted: Tensor) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    for wanted, given in zip(truth.T, predicted.T, strict=True):
        yield wanted[known := ~wanted.isnan()].double().numpy(), given[known].double().numpy()


def regression_scores(truth: Tensor, values: Tensor) -> dict[str, float | None]:
    """Means over the columns. R2 has no value where a target does not vary."""
    rows = [
        (np.mean((wanted - given) ** 2), np.mean(abs(wanted - given)), wanted.var())
        for wanted, given in _known_columns(truth, values)
    ]
    squared, absolute, variance = np.array(rows).T
    r2 = float(np.mean(1 - squared / variance)) if variance.all() else None
    return {"rmse": float(np.sqrt(squared).mean()), "mae": float(absolute.mean()), "r2": r2}


def has_both_answers(truth: Tensor) -> Tensor:
    return (truth == 0).any(0) & (truth == 1).any(0)


def ranking_score(truth: Tensor, margins: Tensor, metric: str) -> float:
    """ROC-AUC or average precision, averaged as in OGB over the columns that have both answers."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    measure, both = roc_auc_score if metric == "roc_auc" else average_precision_score, has_both_answers(truth)
    return 100 * float(np.mean([measure(*pair) for pair in _known_columns(truth[:, both], margins[:, both])]))


def f1_scores(truth: Tensor, chosen: Tensor) -> dict[str, float]:
    """As in scikit-learn, a label that no row has or gets counts as zero in the macro mean."""
    known, wanted = ~truth.isnan(), truth == 1
    hits, sizes = (chosen & wanted).sum(0).double(), (chosen & known).sum(0) + wanted.sum(0)
    return {
        "micro_f1": 200 * float(hits.sum() / sizes.sum().clamp(min=1)),
        "macro_f1": 200 * float((hits / sizes.clamp(min=1))[known.any(0)].mean()),
    }


def best_threshold(truth: Tensor, logits: Tensor) -> float:
    """The one for all labels that gives the highest micro-F1, halfway between two of the logits."""
    values, order = logits[known := ~truth.isnan()].double().sort(descending=True)
    hits = truth[known][order].cumsum(0, dtype=torch.float64)
    f1 = hits / (hits[-1] + torch.arange(1, len(hits) + 1))
    below = torch.cat([values[1:], values.new_full((1,), -math.inf)])
    at = int(f1.masked_fill_(values == below, -1).argmax())  # No threshold parts equal values.
    return float(values[at] + below[at]) / 2 if values[at] < math.inf else max(0.0, float(below[at]))
