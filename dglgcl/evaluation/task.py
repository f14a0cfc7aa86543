"""What a data set's labels ask for: the loss that learns it, and the score of predictions on a part of the split."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from dglgcl._graph import fingerprint
from dglgcl._inputs import row_numbers
from dglgcl._utils.errors import InputError
from dglgcl.data import Dataset, Split, ogb
from dglgcl.data.dataset import random_split
from dglgcl.data.targets import UNLABELLED, as_targets, has_label, kind_of

from .metrics import best_threshold, f1_scores, has_both_answers, ranking_score, regression_scores


@dataclass(frozen=True)
class Score:
    """In percent, or the targets' unit. The test score is computed only when asked for, so tuning need never see it."""

    valid: float
    test: Callable[[], float]
    further: Callable[[], dict[str, float | None]] = dict
    """The other usual metrics, under names such as "valid_mae" and "test_mae"."""
    higher_is_better: bool = True
    threshold: float = 0.0
    """For `Task.chosen_labels`, as validation picked it."""

    @property
    def merit(self) -> float:
        """What every choice maximises."""
        return self.valid if self.higher_is_better else -self.valid

    def to_json(self) -> dict[str, float | None]:
        return {"valid": self.valid, "test": self.test(), **self.further()}


def as_predictions(outputs: Tensor, kind: str, unit: Tensor) -> Tensor:
    """The probability of each class or label, or values in the targets' own unit."""
    if kind != "regression":
        return outputs.softmax(1) if kind == "classes" else outputs.sigmoid()
    mean, deviation, least, most = unit.to(outputs)
    return (mean + deviation * outputs).clamp(least, most)


class Task:
    """Classification, regression or multi-label classification, of nodes or of graphs.

    A predictor has `num_outputs` outputs for a row: logits, or for regression standardised values.
    """

    def __init__(self, dataset: Dataset) -> None:
        name, size, self._ogb_name = dataset.name, dataset.num_rows, dataset.ogb_name
        if dataset.labels is None:
            raise InputError(f"{name} has no labels to evaluate with")
        self.labels, self.metric = as_targets(dataset.labels, dataset.metric, f"the labels of {name}")
        if len(self.labels) != size:
            raise InputError(f"{name} has labels of shape {tuple(self.labels.shape)} for {size} {dataset.row_kind}")
        self.kind, self._known = kind_of(self.labels, self.metric), has_label(self.labels)
        self.classes: Tensor | None = None
        if self.kind == "classes":
            self.classes, numbered = self.labels[self._known].unique(return_inverse=True)
            self.labels = torch.full_like(self.labels, UNLABELLED).masked_scatter_(self._known, numbered)
            if len(self.classes) < 2:
                raise InputError(f"the labels of {name} have fewer than two classes; a negative label means unknown")
        self.num_outputs = self.labels.shape[1] if self.classes is None else len(self.classes)
        given = zip(Split._fields, dataset.split or random_split(self.labels, 0), strict=True)
        self.split = Split(*(self._labelled(ids, f"the {part} split of {name}") for part, ids in given))
        for (first, some), (second, others) in combinations(self.split._asdict().items(), 2):
            if shared := int(torch.isin(some, others).sum()):
                raise InputError(f"the {first} and {second} splits of {name} share {shared} nodes")

    def _labelled(self, nodes: Any, what: str) -> Tensor:
        ids = row_numbers(nodes, len(self.labels), what)
        if not len(ids := ids[self._known[ids]]):
            raise InputError(f"{what} has no labelled node")
        truth = self.labels[ids]
        if self.kind == "classes":
            if self.metric == "roc_auc" and not len(truth.unique()) == self.num_outputs == 2:
                raise InputError(f"ROC-AUC needs two classes in all, and both of them in {what}")
        elif self.metric in ("roc_auc", "ap") and not has_both_answers(truth).any():
            raise InputError(f"{self.metric} needs a label that is both 0 and 1 in {what}")
        elif self.kind == "regression" and (empty := truth.isnan().all(0)).any():
            raise InputError(f"{what} has no value of target {int(empty.int().argmax()) + 1}")
        return ids

    def digest(self) -> str:
        return fingerprint(self.labels, *self.split).numpy().tobytes().hex() + self.metric * (self.kind != "classes")

    @cached_property
    def marks(self) -> Tensor:
        """A whole number for each row's labels, by which a model recalls those that picked its epoch."""
        if self.kind == "classes":
            return self.labels
        sums = torch.tensor([zlib.crc32(row) >> 1 for row in self.labels.nan_to_num(math.inf).numpy()])
        return sums.masked_fill_(~self._known, UNLABELLED)

    @cached_property
    def unit(self) -> Tensor:
        """For regression, four rows: the training rows' mean and deviation, and the bounds of a prediction."""
        if self.kind != "regression":
            return torch.zeros(0)
        values = self.labels[self.split.train].double()
        deviation = (values - (mean := values.nanmean(0))).square().nanmean(0).sqrt()
        # A network can be off by hundreds of deviations on a row unlike any it saw, and that one row would be the RMSE.
        low, high = values.where(~values.isnan(), mean).aminmax(dim=0)
        return torch.stack([mean, deviation.where(deviation > 0, 1), 2 * low - high, 2 * high - low]).float()

    @property
    def all_have_a_label(self) -> bool:
        return self.kind == "multi-label" and bool((self.labels[self.split.train] == 1).any(1).all())

    def targets(self, rows: Tensor) -> Tensor:
        """What `loss` compares the outputs with."""
        return (self.labels[rows] - self.unit[0]) / self.unit[1] if self.kind == "regression" else self.labels[rows]

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Summed over a row's known targets, so that weight decay weighs the same however many there are."""
        if self.kind == "classes":
            return cross_entropy(outputs, targets)
        each = mse_loss if self.kind == "regression" else binary_cross_entropy_with_logits
        return (each(outputs, targets.nan_to_num(), reduction="none") * ~targets.isnan()).sum(1).mean()

    def predictions(self, outputs: Tensor) -> Tensor:
        """The probability of each class or label, or values in the targets' own unit."""
        return as_predictions(outputs, self.kind, self.unit)

    def _with_likeliest_certain(self, logits: Tensor) -> Tensor:
        if not self.all_have_a_label:
            return logits
        return logits.scatter(1, logits.argmax(1, keepdim=True), math.inf)

    def chosen_labels(self, logits: Tensor, threshold: float) -> Tensor:
        """Those above the threshold. If every training row has a label, every row gets its likeliest one too."""
        return self._with_likeliest_certain(logits) > threshold

    @cached_property
    def _ogb_evaluator(self) -> Any:
        return self._ogb_name and ogb.evaluator(self._ogb_name)

    def _main_measure(self, truth: Tensor, outputs: Tensor) -> float:
        """Accuracy, ROC-AUC or average precision."""
        if self.kind == "classes":
            truth, by_class = truth[:, None], self.metric == "accuracy"
            outputs = outputs.argmax(1, keepdim=True) if by_class else outputs[:, 1:] - outputs[:, :1]
        if self._ogb_evaluator:
            (value,) = self._ogb_evaluator.eval({"y_true": truth, "y_pred": outputs}).values()
            return 100 * float(value)
        if self.metric == "accuracy":
            return 100 * int((outputs == truth).sum()) / len(truth)
        return ranking_score(truth.float(), outputs, self.metric)

    def _measures(self, outputs: Tensor, rows: Tensor, threshold: float) -> tuple[Any, dict[str, Any]]:
        """The main one, and the others by name."""
        truth = self.labels[rows]
        if self.kind == "regression":
            scores = regression_scores(truth, self.predictions(outputs))
            return scores.pop("rmse"), scores
        f1 = {} if self.kind == "classes" else f1_scores(truth, self.chosen_labels(outputs, threshold))
        return f1.pop("micro_f1") if self.metric == "f1" else self._main_measure(truth, outputs), f1

    def score(self, predict: Callable[[Tensor], Tensor]) -> Score:
        """`predict` gives the outputs for some rows."""
        _, valid, test = self.split
        outputs, threshold = predict(valid).cpu(), 0.0
        if self.kind == "multi-label":
            threshold = best_threshold(self.labels[valid], self._with_likeliest_certain(outputs))
        main, others = self._measures(outputs, valid, threshold)
        tested = cache(lambda: self._measures(predict(test).cpu(), test, threshold))

        def further() -> dict[str, float | None]:
            parts = {"valid": others, "test": tested()[1]}
            return {f"{part}_{name}": values[name] for name in others for part, values in parts.items()}

        return Score(main, lambda: tested()[0], further, self.kind != "regression", threshold)
