"""All the scores of a fitted model."""

from typing import Any

from torch import Tensor

from dglgcl_kernels import SparseMatrix

from ..data import Dataset
from ..devices import explaining_memory
from ..methods.base import Inputs
from ..methods.sublime import SUBLIME
from ..methods.sublime.presets import CLASSIFIERS
from ..progress import showing_progress
from .baselines import plain_graph, training_free_embeddings
from .clustering import clustering_scores
from .gcn import Classifier, gcn_score
from .metrics import Score, Task
from .probe import probe_score


def _classifier(model: SUBLIME) -> Classifier:
    return Classifier.checked(CLASSIFIERS.get(model.preset or "", {}))


def learned_graph_score(model: SUBLIME, inputs: Inputs, task: Task) -> Score:
    return gcn_score(model.operator(inputs), inputs.features, task, _classifier(model), model.settings_.seed)


def untrained_copy(model: SUBLIME, dataset: Dataset) -> SUBLIME:
    settings = model.settings.model_dump() | {"epochs": 0}
    return SUBLIME(preset=model.preset, device=model.device, **settings).fit(dataset.graph, dataset.features)


def plain_graph_of(model: SUBLIME, inputs: Inputs) -> SparseMatrix:
    s = model.settings_
    return plain_graph(inputs.adjacency if s.mode == "refinement" else None, inputs.features, s.k, s.metric)


def plain_graph_score(model: SUBLIME, plain: SparseMatrix, inputs: Inputs, task: Task) -> Score:
    """A preset's classifier suits the learned graph, so validation may give the baseline the default one instead."""
    classifiers = dict.fromkeys([_classifier(model), Classifier()])
    scores = [gcn_score(plain, inputs.features, task, classifier, model.settings_.seed) for classifier in classifiers]
    return max(scores, key=lambda score: score.valid)


def validation_score(model: SUBLIME, dataset: Dataset) -> float:
    """A GCN's validation score on the learned graph, for `fit(select=...)`. It reads no test label."""
    return learned_graph_score(model, model.inputs(dataset.graph, dataset.features), Task(dataset)).valid


def _both(score: Score) -> dict[str, float]:
    return {"valid": score.valid, "test": score.test()}


def evaluate(
    model: SUBLIME, dataset: Dataset, embeddings: Tensor | None = None, *, progress: bool = False
) -> dict[str, Any]:
    """Scores in percent, as {"metric": ..., "gcn" | "probe" | "clustering": {subject: {name: score}}}.

    The subjects are the trained model, the same model untrained, and a baseline that needs no training.
    """
    model._check_fitted()
    with showing_progress(progress), explaining_memory(lambda: "evaluate with device='cpu'"):
        task, inputs = Task(dataset), model.inputs(dataset.graph, dataset.features)
        untrained, plain = untrained_copy(model, dataset), plain_graph_of(model, inputs)
        plain_name = "given_graph" if model.settings_.mode == "refinement" else "knn_graph"
        graphs = {
            "trained": _both(learned_graph_score(model, inputs, task)),
            "untrained": _both(learned_graph_score(untrained, inputs, task)),
            plain_name: _both(plain_graph_score(model, plain, inputs, task)),
        }
        makers = {
            "trained": lambda: model.embed(dataset.graph, inputs.features) if embeddings is None else embeddings,
            "untrained": lambda: untrained.embed(dataset.graph, inputs.features),
            "training_free": lambda: training_free_embeddings(plain, inputs.features),
        }
        probes, clusters = {}, {}
        for subject, make in makers.items():
            vectors = make().to(model.device)
            probes[subject], clusters[subject] = _both(probe_score(vectors, task)), clustering_scores(vectors, task)
    return {"metric": task.metric, "gcn": graphs, "probe": probes, "clustering": clusters}
