"""Scoring SUBLIME's graph, and the graphs that it has to beat."""

from dglgcl_kernels import SparseMatrix

from ..inputs import Inputs
from ..methods.sublime import SUBLIME
from ..methods.sublime.presets import CLASSIFIERS
from .baselines import plain_graph
from .gcn import Classifier, gcn_score
from .metrics import Score, Task


def _classifier(model: SUBLIME) -> Classifier:
    return Classifier.checked(CLASSIFIERS.get(model.preset or "", {}))


def learned_graph_score(model: SUBLIME, inputs: Inputs, task: Task) -> Score:
    return gcn_score(model.operator(inputs), inputs.features, task, _classifier(model), model.settings_.seed)


def plain_graph_of(model: SUBLIME, inputs: Inputs) -> SparseMatrix:
    s = model.settings_
    return plain_graph(inputs.adjacency if s.mode == "refinement" else None, inputs.features, s.k, s.metric)


def plain_graph_score(model: SUBLIME, plain: SparseMatrix, inputs: Inputs, task: Task) -> Score:
    """A preset's classifier suits the learned graph, so validation may give the baseline the default one instead."""
    classifiers = dict.fromkeys([_classifier(model), Classifier()])
    scores = [gcn_score(plain, inputs.features, task, classifier, model.settings_.seed) for classifier in classifiers]
    return max(scores, key=lambda score: score.valid)
