"""All the scores of a model, beside its baselines."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeGuard

import torch
from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._utils.devices import explaining_out_of_memory
from dglgcl._utils.errors import InputError
from dglgcl._utils.ranks import joined_ranks
from dglgcl._utils.runtime import PLAIN, Runtime, running
from dglgcl.data import Dataset
from dglgcl.methods.base import GraphLearner, Method, encode, fit_of, fitted_copy, note_labels_read, was_fitted_on
from dglgcl_kernels import unit_rows

from .baselines import raw_feature_embeddings, training_free_embeddings
from .clustering import MOST_CLUSTERS, clustering_scores
from .graph_suite import classifier_score, graph_scores, has_classifier
from .learned_graph import learned_graph_score, plain_graph_score
from .links import EdgeSplit, LinkJudge, split_edges
from .probe import Probe, fit_probe, probe_score
from .ranking import Factors
from .smoothness import smoothness
from .task import Score, Task

GCN_UP_TO = 500_000
"""Nodes. Three full-graph GCNs would take hours on a larger graph."""


def _scored_by_gcn(model: Method[Any], inputs: Inputs) -> TypeGuard[GraphLearner[Any]]:
    return isinstance(model, GraphLearner) and len(inputs) <= GCN_UP_TO


class Comparison:
    """A fitted model, the same model untrained, and what needs no training, all on the same inputs."""

    def __init__(self, model: Method[Any], inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs

    @cached_property
    def untrained(self) -> Any:
        return fitted_copy(self.model, self.inputs, epochs=0)

    @property
    def same_as_trained(self) -> list[str]:
        """Propagation is its own untrained model and, as fitted here with its defaults, the baseline."""
        model = self.model
        if model.trains or not was_fitted_on(model, self.inputs) or model.history_.is_warm:
            return []
        return ["untrained", *["training_free"] * (model.settings.model_dump(exclude_defaults=True).keys() <= {"seed"})]

    def embeddings(self, trained: Callable[[], Tensor] | None = None) -> dict[str, Callable[[], Tensor]]:
        """Functions, so that only one array need be held at a time."""
        model, inputs = self.model, self.inputs
        makers = {
            "trained": lambda: trained().to(model.device) if trained else encode(model, inputs),
            "untrained": self._encode_untrained,
        }
        seen = inputs if inputs.structural or model.given_graph(inputs) else replace(inputs, adjacency=None)
        makers["training_free"] = lambda: training_free_embeddings(seen, model.settings_.seed)
        if inputs.structural:
            makers["raw_features"] = lambda: raw_feature_embeddings(inputs.features)
        return makers

    def _encode_untrained(self) -> Tensor:
        rows = encode(self.untrained, self.inputs)
        del self.untrained  # SUBLIME's holds a whole graph.
        return rows

    def graph_scores(self, task: Task) -> dict[str, Score]:
        """Empty unless the model learns a graph that a full-graph GCN can train on."""
        model, inputs = self.model, self.inputs
        if not _scored_by_gcn(model, inputs):
            return {}
        plain_name = "given_graph" if model.given_graph(inputs) else "knn_graph"
        return {
            "trained": learned_graph_score(model, inputs, task),
            "untrained": learned_graph_score(self.untrained, inputs, task),
            plain_name: plain_graph_score(model, inputs, task),
        }


def selection_score(model: Method[Any], inputs: Inputs, task: Task) -> Score:
    note_labels_read(model, inputs, task.marks, torch.cat([task.split.train, task.split.valid]))
    if _scored_by_gcn(model, inputs):
        return learned_graph_score(model, inputs, task)
    return classifier_score(model, inputs, task) if has_classifier(model) else probe_score(encode(model, inputs), task)


def validation_score(model: Method[Any], dataset: Dataset) -> float:
    """For `fit(select=...)`: a GCN's score on SUBLIME's graph, or else the probe's. It reads no test label.

    Higher is better, so for regression it is minus the RMSE.
    """
    inputs = model.inputs(dataset.graph, dataset.features).using(Runtime(joined_ranks()))
    return selection_score(model, inputs, Task(dataset)).merit


def check_test_unseen(model: Method[Any], inputs: Inputs, task: Task) -> None:
    """With other edges or features, the same labels in the same rows show that the nodes are the same."""
    if model.selected_on_ is None or len(model.selected_on_) != len(inputs):
        return
    read = model.selected_on_ >= 0
    same_nodes = was_fitted_on(model, inputs) or (model.selected_on_ == task.marks)[read].float().mean() > 0.9
    if same_nodes and (seen := int(read[task.split.test].sum())):
        raise InputError(
            f"the labels of {seen:,} rows picked this model's epoch, and would now be test labels; "
            "keep the split that it was trained with, or train again"
        )


def _memory_advice() -> str:
    return "evaluate with device='cpu'"


def evaluate(
    model: Method[Any], dataset: Dataset, embeddings: Tensor | None = None, *, progress: bool = False
) -> dict[str, Any]:
    """{"metric": ..., "probe" | "clustering" | "gcn" | "smoothness": {subject: {name: score}}}.

    The subjects are the trained model, the same model untrained, and a baseline that needs no training.
    Only SUBLIME has "gcn", "clustering" needs classes, and "smoothness" a graph. A collection has "probe" and "svm",
    or "classifier". "valid" and "test" are in the main metric, and further ones have names such as "test_r2".
    """
    fit_of(model)
    with running(progress, _memory_advice) as runtime:
        task, inputs = Task(dataset), model.inputs(dataset.graph, dataset.features).using(runtime)
        if dataset.is_collection != (inputs.members is not None):
            rows = "graph" if inputs.members else "node"
            raise InputError(
                f"{model.title} gives a row for each {rows} here, but the labels are of {dataset.row_kind}"
            )
        return evaluate_checked(model, inputs, task, None if embeddings is None else lambda: embeddings)


@explaining_out_of_memory(_memory_advice)
def evaluate_checked(
    model: Method[Any],
    inputs: Inputs,
    task: Task,
    embeddings: Callable[[], Tensor] | None,
    keep: Callable[[Probe, Tensor], object] | None = None,
) -> dict[str, Any]:
    """`keep` gets the trained model's probe and embeddings."""
    check_test_unseen(model, inputs, task)
    if inputs.members is not None:
        kinds = graph_scores(model, inputs, task, embeddings() if embeddings else None)
        if keep and embeddings:
            keep(fit_probe(embeddings(), task), embeddings())
        return {"metric": task.metric} | {k: {s: v.to_json() for s, v in rows.items()} for k, rows in kinds.items()}
    comparison = Comparison(model, inputs)
    with inputs.runtime.progress.task("Scoring the graphs"):
        graphs = {subject: score.to_json() for subject, score in comparison.graph_scores(task).items()}
    scores: dict[str, dict[str, Any]] = {"gcn": graphs, "probe": {}, "clustering": {}, "smoothness": {}}
    for subject, make in inputs.runtime.progress.track([*comparison.embeddings(embeddings).items()], "Scoring"):
        if subject in comparison.same_as_trained:
            scores = {kind: rows | ({subject: rows["trained"]} if rows else {}) for kind, rows in scores.items()}
            continue
        vectors = make()
        scores["probe"][subject] = (probe := fit_probe(vectors, task)).score.to_json()
        if keep and subject == "trained":
            keep(probe, vectors)
        if task.kind == "classes" and task.num_outputs <= MOST_CLUSTERS:
            scores["clustering"][subject] = clustering_scores(vectors, task)
        if inputs.adjacency is not None:
            scores["smoothness"][subject] = smoothness(vectors, inputs.adjacency)
        del vectors, probe
    return {"metric": task.metric} | {kind: rows for kind, rows in scores.items() if rows}


def link_subjects(
    model: Method[Any], dataset: Dataset, split: int, runtime: Runtime = PLAIN
) -> tuple[EdgeSplit, Comparison]:
    """A new model is fitted without the held-out edges, so they reach no view, no feature and no baseline."""
    edges = split_edges(dataset.one_graph, split)
    inputs = model.training_inputs(edges.graph, dataset.features).using(runtime)
    return edges, Comparison(fitted_copy(model, inputs), inputs)


def evaluate_links(model: Method[Any], dataset: Dataset, *, split: int = 0, progress: bool = False) -> dict[str, Any]:
    """{subject: {"valid" | "test": {"auc" | "ap" | "recall@10" | "mrr": percent}}}. It needs no labels.

    The subjects are those of `evaluate`, "popularity", "svd" and, on a bipartite graph, "link_score".
    Only the settings of `model` are used. `split` seeds which edges are held out.
    """
    with running(progress, _memory_advice) as runtime:
        return scores_on_links(model, dataset, split, runtime)


def scores_on_links(model: Method[Any], dataset: Dataset, split: int, runtime: Runtime) -> dict[str, Any]:
    (edges, comparison), scores = link_subjects(model, dataset, split, runtime), {}
    judge = LinkJudge(edges)
    for subject, make in comparison.embeddings().items():
        vectors = unit_rows(make())
        scores[subject] = judge.scores(Factors(vectors, vectors))
        del vectors
    return scores | judge.baselines()
