"""The two forms of labels: a class for each row, or a float32 column for each target, with NaN where it is missing."""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import require_memory

UNLABELLED = -1
Kind = Literal["classes", "regression", "multi-label"]
METRICS = ("accuracy", "roc_auc", "f1", "ap", "rmse")
METRIC_OF = {None: "accuracy", "classes": "accuracy", "regression": "rmse", "multi-label": "f1"}


def kind_of(labels: Tensor, metric: str) -> Kind:
    return "classes" if labels.ndim == 1 else "regression" if metric == "rmse" else "multi-label"


def has_label(labels: Tensor) -> Tensor:
    """For each row. A negative number means none only among classes, which are whole numbers."""
    if labels.ndim == 1 and not (labels.is_floating_point() and labels.nan_to_num().frac().any()):
        return labels >= 0
    return ~labels.isnan().reshape(len(labels), -1).all(1)


def as_targets(labels: Any, metric: str, what: str, advice: str = "give metric='rmse'") -> tuple[Tensor, str]:
    """Any array in one of the two forms, with its metric. The values decide only in place of "accuracy"."""
    if metric not in METRICS:
        raise InputError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
    if sp.issparse(labels):
        require_memory(12 * labels.shape[0] * labels.shape[1], what, "keep fewer labels")
        labels = labels.astype(np.float32).toarray()
    values = labels.detach().cpu() if isinstance(labels, Tensor) else np.asarray(labels)
    if (
        values.ndim not in (1, 2)
        or 0 in values.shape
        or not (isinstance(values, Tensor) or values.dtype.kind in "biuf")
    ):
        raise InputError(f"{what} must be a vector or a matrix of numbers, not {values.dtype} {tuple(values.shape)}")
    table = (values if isinstance(values, Tensor) else torch.tensor(values.copy())).reshape(len(values), -1)
    missing, filled = table.isnan(), table.nan_to_num() if table.is_floating_point() else table.long()
    if table.float().isinf().any():
        raise InputError(f"{what} have an infinite value; a missing one is NaN")
    is_whole, is_binary = not (filled % 1).any(), bool(((filled == 0) | (filled == 1)).all())
    if metric == "rmse" or (metric == "accuracy" and not is_whole):
        return table.float().contiguous(), "rmse"
    if table.shape[1] == 1 and is_whole and metric in ("accuracy", "roc_auc"):
        return filled.long().masked_fill(missing, UNLABELLED)[:, 0], metric
    if not is_binary:
        raise InputError(f"{what} must be 0, 1 or NaN, with a column for each label; if they are amounts, {advice}")
    if metric == "accuracy" and filled.sum(1).max() == 1 and torch.equal(missing.any(1), missing.all(1)):  # One-hot.
        return filled.argmax(1).masked_fill(filled.sum(1) == 0, UNLABELLED), metric
    return table.float().contiguous(), "f1" if metric == "accuracy" else metric
