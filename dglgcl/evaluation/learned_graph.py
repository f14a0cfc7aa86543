"""Scoring SUBLIME's graph, and the graphs that it has to beat."""

from dglgcl_kernels import Matrix, SparseMatrix, squared_norms

from ..graphs import gcn_operator
from ..inputs import Inputs
from ..knn.search import knn_operator
from ..methods.sublime import SUBLIME
from ..methods.sublime.presets import CLASSIFIERS
from .gcn import Classifier, gcn_score
from .metrics import Score, Task

_ROW_LENGTH = 4


def _classifier(model: SUBLIME) -> Classifier:
    return Classifier.checked(CLASSIFIERS.get(model.preset or "", {}))


def _features(model: SUBLIME, inputs: Inputs) -> Matrix:
    """Rows of length one would be too faint against the classifier's weight decay."""
    x = model.scaled_features(inputs)
    return x if model.settings_.scaling == "raw" else x * (_ROW_LENGTH / float(squared_norms(x).mean()) ** 0.5)


def learned_graph_score(model: SUBLIME, inputs: Inputs, task: Task) -> Score:
    return gcn_score(model.operator(inputs), _features(model, inputs), task, _classifier(model), model.settings_.seed)


def plain_graph_of(model: SUBLIME, inputs: Inputs) -> SparseMatrix:
    s = model.settings_
    return (
        gcn_operator(inputs.graph)
        if s.mode == "refinement"
        else knn_operator(model.scaled_features(inputs), s.k, s.metric)
    )


def plain_graph_score(model: SUBLIME, plain: SparseMatrix, inputs: Inputs, task: Task) -> Score:
    """A preset's classifier suits the learned graph, so validation may give the baseline the default one instead."""
    x = _features(model, inputs)
    classifiers = dict.fromkeys([_classifier(model), Classifier()])
    scores = [gcn_score(plain, x, task, classifier, model.settings_.seed) for classifier in classifiers]
    return max(scores, key=lambda score: score.valid)
