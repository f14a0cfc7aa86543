"""Scoring class predictions on one part of a split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..data import Dataset, Split, ogb
from ..errors import InputError


@dataclass(frozen=True)
class Score:
    """In percent. The test score is computed only when asked for, so tuning need never see it."""

    valid: float
    test: Callable[[], float]


class Task:
    """A data set's node classification task."""

    def __init__(self, dataset: Dataset) -> None:
        if dataset.labels is None or dataset.split is None:
            raise InputError(f"{dataset.name} has no labels to evaluate with")
        known = dataset.labels >= 0
        classes, numbered = dataset.labels[known].unique(return_inverse=True)
        self.labels = torch.full_like(dataset.labels, -1).masked_scatter_(known, numbered)
        self.num_classes, self.metric, self._ogb_name = len(classes), dataset.metric, dataset.ogb_name
        for part, ids in zip(Split._fields, dataset.split, strict=True):
            if len(ids) and not 0 <= ids.min() <= ids.max() < len(known):
                raise InputError(f"the {part} split of {dataset.name} names nodes outside 0 to {len(known) - 1}")
            if not known[ids].any():
                raise InputError(f"the {part} split of {dataset.name} has no labelled node")
        self.split = Split(*(ids[known[ids]] for ids in dataset.split))

    @cached_property
    def _ogb_evaluator(self) -> Any:
        return self._ogb_name and ogb.evaluator(self._ogb_name)

    def measure(self, logits: Tensor, nodes: Tensor) -> float:
        """`logits` has a row for each of `nodes`."""
        logits = logits.cpu()
        truth, predicted = self.labels[nodes], logits.argmax(1)
        if self.metric == "roc_auc":
            from sklearn.metrics import roc_auc_score

            return 100 * float(roc_auc_score(truth.numpy(), (logits[:, 1] - logits[:, 0]).numpy()))
        if self._ogb_evaluator:
            return 100 * self._ogb_evaluator.eval({"y_true": truth[:, None], "y_pred": predicted[:, None]})["acc"]
        return 100 * int((predicted == truth).sum()) / len(nodes)

    def score(self, predict: Callable[[Tensor], Tensor]) -> Score:
        _, valid, test = self.split
        return Score(self.measure(predict(valid), valid), lambda: self.measure(predict(test), test))
