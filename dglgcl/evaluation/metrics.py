"""Scoring class predictions on one part of a split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from dglgcl._graph import fingerprint
from dglgcl._inputs import row_numbers, whole_numbers
from dglgcl._utils.errors import InputError
from dglgcl.data import Dataset, Split, ogb
from dglgcl.data.dataset import random_split


@dataclass(frozen=True)
class Score:
    """In percent. The test score is computed only when asked for, so tuning need never see it."""

    valid: float
    test: Callable[[], float]


def _checked_labels(dataset: Dataset) -> Tensor:
    if dataset.labels is None:
        raise InputError(f"{dataset.name} has no labels to evaluate with")
    if dataset.has_properties:
        raise InputError(f"{dataset.name} has a table of properties and no classes; finetune can learn and score them")
    labels, size = whole_numbers(dataset.labels, f"the labels of {dataset.name}").squeeze(), dataset.num_rows
    if labels.shape != (size,):
        raise InputError(f"{dataset.name} has labels of shape {tuple(labels.shape)} for {size} {dataset.row_kind}")
    return labels


class Task:
    """A data set's classification task, of nodes or of graphs."""

    def __init__(self, dataset: Dataset) -> None:
        labels, name = _checked_labels(dataset), dataset.name
        known = labels >= 0
        classes, numbered = labels[known].unique(return_inverse=True)
        self.labels = torch.full_like(labels, -1).masked_scatter_(known, numbered)
        self.classes = classes
        self.num_classes, self.metric, self._ogb_name = len(classes), dataset.metric, dataset.ogb_name
        if self.metric not in ("accuracy", "roc_auc"):
            raise InputError(f"metric must be 'accuracy' or 'roc_auc', not {self.metric!r}")
        if len(classes) < 2:
            raise InputError(f"the labels of {name} have fewer than two classes; a negative label means unknown")
        given = zip(Split._fields, dataset.split or random_split(labels, 0), strict=True)
        self.split = Split(*(self._labelled(ids, f"the {part} split of {name}") for part, ids in given))
        for (first, some), (second, others) in combinations(self.split._asdict().items(), 2):
            if shared := int(torch.isin(some, others).sum()):
                raise InputError(f"the {first} and {second} splits of {name} share {shared} nodes")

    def digest(self) -> str:
        return fingerprint(self.labels, *self.split).numpy().tobytes().hex()

    def _labelled(self, nodes: Any, what: str) -> Tensor:
        ids = row_numbers(nodes, len(self.labels), what)
        ids = ids[self.labels[ids] >= 0]
        if not len(ids):
            raise InputError(f"{what} has no labelled node")
        if self.metric == "roc_auc" and not len(self.labels[ids].unique()) == self.num_classes == 2:
            raise InputError(f"ROC-AUC needs two classes in all, and both of them in {what}")
        return ids

    @cached_property
    def _ogb_evaluator(self) -> Any:
        return self._ogb_name and ogb.evaluator(self._ogb_name)

    def measure(self, logits: Tensor, nodes: Tensor) -> float:
        """`logits` has a row for each of `nodes`."""
        logits = logits.cpu()
        truth, predicted = self.labels[nodes], logits.argmax(1)
        if self.metric == "roc_auc" and self._ogb_evaluator:
            margins = logits[:, 1:] - logits[:, :1]
            return 100 * float(self._ogb_evaluator.eval({"y_true": truth[:, None], "y_pred": margins})["rocauc"])
        if self.metric == "roc_auc":
            from sklearn.metrics import roc_auc_score

            return 100 * float(roc_auc_score(truth.numpy(), (logits[:, 1] - logits[:, 0]).numpy()))
        if self._ogb_evaluator:
            return 100 * self._ogb_evaluator.eval({"y_true": truth[:, None], "y_pred": predicted[:, None]})["acc"]
        return 100 * int((predicted == truth).sum()) / len(nodes)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(logits, labels)

    def score(self, predict: Callable[[Tensor], Tensor]) -> Score:
        _, valid, test = self.split
        return Score(self.measure(predict(valid), valid), lambda: self.measure(predict(test), test))
