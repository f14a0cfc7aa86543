"""Scoring a learned graph, and the graphs that it has to beat."""

from typing import Any

from dglgcl._inputs import Inputs
from dglgcl.methods.base import GraphLearner
from dglgcl_kernels import Matrix, squared_norms

from .gcn import Classifier, gcn_score
from .task import Score, Task

_ROW_LENGTH = 4


def _features(model: GraphLearner[Any], inputs: Inputs) -> Matrix:
    """Rows of length one would be too faint against the classifier's weight decay."""
    x = inputs.runtime.stored(model.scaled_features(inputs))
    return x if model.settings_.scaling == "raw" else x * (_ROW_LENGTH / float(squared_norms(x).mean()) ** 0.5)


def learned_graph_score(model: GraphLearner[Any], inputs: Inputs, task: Task) -> Score:
    return gcn_score(
        model.operator(inputs),
        _features(model, inputs),
        task,
        Classifier.checked(model.classifier_settings()),
        model.settings_.seed,
    )


def plain_graph_score(model: GraphLearner[Any], inputs: Inputs, task: Task) -> Score:
    """A preset's classifier suits the learned graph, so validation may give the baseline the default one instead."""
    plain, x = model.plain_graph(inputs), _features(model, inputs)
    classifiers = dict.fromkeys([Classifier.checked(model.classifier_settings()), Classifier()])
    scores = [gcn_score(plain, x, task, classifier, model.settings_.seed) for classifier in classifiers]
    return max(scores, key=lambda score: score.merit)
