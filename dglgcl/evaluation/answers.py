"""From a predictor's outputs to what a user reads: a class's name, a value or labels, and a confidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .task import Score, Task, as_predictions


@dataclass(frozen=True)
class Answers:
    """All of a task that predicting needs, as plain values that JSON can hold."""

    kind: str
    names: list[Any]
    """Of each output."""
    threshold: float
    """The probability above which a label is given."""
    at_least_one: bool
    unit: list[list[float]]
    """For regression: each target's mean, deviation, least value and greatest value."""
    explained: float
    """For regression: the share of the validation targets' variance that the predictor explained."""

    @staticmethod
    def of(task: Task, class_names: tuple[str, ...] | None, score: Score) -> "Answers":
        numbers = list(range(task.num_outputs)) if task.classes is None else task.classes.tolist()
        names, unit, explained = [class_names[at] for at in numbers] if class_names else numbers, [], 0.0
        if task.kind == "regression":
            unit = [values.tolist() for values in task.unit]
            deviation = float(np.nanstd(task.labels[task.split.valid].numpy(), 0).mean())
            explained = max(0.0, 1 - (score.valid / deviation) ** 2) if deviation else 0.0
        threshold = float(torch.tensor(score.threshold).sigmoid())
        return Answers(task.kind, names, threshold, task.all_have_a_label, unit, explained)

    def predictions(self, outputs: Tensor) -> Tensor:
        return as_predictions(outputs, self.kind, torch.tensor(self.unit))

    def columns(self, predictions: Tensor) -> dict[str, Any]:
        """`prediction` and `confidence`, from probabilities or values."""
        if self.kind == "regression":
            values = predictions.numpy()
            shown = (
                values[:, 0]
                if values.shape[1] == 1
                else pa.FixedSizeListArray.from_arrays(values.ravel(), len(self.names))
            )
            return {"prediction": shown, "confidence": np.full(len(values), self.explained, np.float32)}
        confidence, likeliest = predictions.max(1)
        if self.kind == "classes":
            return {"prediction": pa.array(self.names).take(likeliest.numpy()), "confidence": confidence.numpy()}
        chosen = predictions > self.threshold
        chosen[torch.arange(len(chosen)), likeliest] |= self.at_least_one
        counts = chosen.sum(1)
        labels = pa.array(self.names).take(chosen.nonzero()[:, 1].numpy())
        confidence = ((predictions * chosen).sum(1) / counts).where(counts > 0, 1 - confidence)
        lists = pa.LargeListArray.from_arrays(np.append(0, counts.cumsum(0)), labels)
        return {"prediction": lists, "confidence": confidence.numpy()}
