"""The scores of a model on a collection of graphs."""

from typing import Any

import torch
from torch import Tensor

from dglgcl._graph import fingerprint
from dglgcl._inputs import Inputs, with_labels
from dglgcl._utils.errors import InputError
from dglgcl.methods.base import Method, encode, fitted_copy

from .probe import probe_score
from .svm import can_cross_validate, svm_score
from .task import Score, Task


def with_training_labels(inputs: Inputs, task: Task) -> Inputs:
    if task.classes is None:
        raise InputError(f"--semi-supervised needs classes, and this task is {task.kind}; use finetune after training")
    labels = torch.full_like(task.labels, -1)
    labels[task.split.train] = task.classes[task.labels[task.split.train]]
    return with_labels(inputs, labels)


def has_classifier(model: Method[Any]) -> bool:
    return model.takes_labels and model.network_.classifier is not None


@torch.no_grad()
def classifier_score(model: Any, inputs: Inputs, task: Task) -> Score:
    assert task.classes is not None
    logits = model.network_.classifier(encode(model, inputs)).cpu()
    unseen = max(0, int(task.classes.max()) + 1 - logits.shape[1])
    return task.score(torch.nn.functional.pad(logits, (0, unseen), value=-1e30)[:, task.classes].__getitem__)


def check_same_labels(model: Any, inputs: Inputs, task: Task) -> None:
    given = None if task.classes is None else with_training_labels(inputs, task).labels
    if not torch.equal(fingerprint(given), model.network_.labelled_with.cpu()):
        raise InputError("this model was fitted with other labels than this split's training ones; a score could leak")


def semi_supervised_scores(model: Any, inputs: Inputs, task: Task) -> dict[str, Score]:
    check_same_labels(model, inputs, task)
    select = None if model.selected_epoch_ is None else lambda now: classifier_score(now, inputs, task).valid
    alone = fitted_copy(model, with_training_labels(inputs, task), select, labels_alone=True)
    return {"trained": classifier_score(model, inputs, task), "labels_alone": classifier_score(alone, inputs, task)}


def graph_scores(
    model: Method[Any], inputs: Inputs, task: Task, embeddings: Tensor | None = None, seed: int = 0
) -> dict[str, dict[str, Score]]:
    """The SVM's folds cover every label, so it is left out once a label has reached the model."""
    if has_classifier(model):
        return {"classifier": semi_supervised_scores(model, inputs, task)}
    subjects = {
        "trained": encode(model, inputs) if embeddings is None else embeddings.to(model.device),
        "untrained": encode(fitted_copy(model, inputs, epochs=0), inputs),
    }
    scores = {"probe": {subject: probe_score(rows, task) for subject, rows in subjects.items()}}
    if task.metric == "accuracy" and model.selected_epoch_ is None and can_cross_validate(task.labels):
        scores["svm"] = {subject: svm_score(rows, task.labels, seed) for subject, rows in subjects.items()}
    return scores
