"""Scoring a run. The scores go into its metrics.json, and are printed where there is a display."""

import time
from typing import Any

from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import peak_memory
from dglgcl._utils.progress import Progress
from dglgcl._utils.runtime import Runtime
from dglgcl.data import Dataset, Source
from dglgcl.evaluation import Task
from dglgcl.evaluation.suite import evaluate_checked, scores_on_links
from dglgcl.methods.base import Method, was_fitted_on

from .run_folder import RunFolder
from .score_tables import link_tables, ranking_tables, score_tables
from .summaries import describe_data


def load_data(source: Source, model: Method[Any], progress: Progress) -> Dataset:
    if source.data is None and not model.generates_data:
        raise InputError(f"{model.title} needs DATA; only structural pre-training can generate its own")
    dataset = source.load(progress)
    if dataset.is_collection and not model.takes_collections:
        raise InputError(f"{dataset.name} is a collection of graphs, which only autogcl and structural take")
    progress.say(describe_data(dataset))
    return dataset


def score_labels(run: RunFolder, model: Method[Any], inputs: Inputs, task: Task, source: Source) -> None:
    started, shape, progress = time.perf_counter(), (len(inputs), model.embedding_dim_), inputs.runtime.progress
    with progress.task("Evaluating"):
        scores = evaluate_checked(model, inputs, task, lambda: run.embeddings(shape))
    costs = {"evaluation_seconds": time.perf_counter() - started, "evaluation_peak_memory_bytes": peak_memory()}
    scored_on = {"source": source.to_json(), "digest": task.digest()}
    run.add_metrics({"scores": scores, "split": source.to_json()["split"], "scored_on": scored_on, **costs})
    progress.say(*score_tables(run.metrics()["data"], scores))


def score_without_data(run: RunFolder, model: Method[Any], runtime: Runtime) -> bool:
    if correlations := model.scores_without_data(runtime):
        run.add_metrics({"ranking": correlations})
        runtime.progress.say(*ranking_tables(correlations))
    return bool(correlations)


def score_links(run: RunFolder, model: Method[Any], dataset: Dataset, split: int, runtime: Runtime) -> None:
    scores = scores_on_links(model, dataset, split, runtime)
    run.add_metrics({"links": scores, "links_split": split})
    runtime.progress.say(*link_tables(scores))


def check_unrecorded_selection(run: RunFolder, model: Method[Any], dataset: Dataset) -> None:
    """Format 1 did not keep the rows that picked the epoch, so only the same labels and split are safe."""
    if model.selected_epoch_ is None or model.selected_on_ is not None or dataset.labels is None:
        return
    if not was_fitted_on(model, model.inputs(dataset.graph, dataset.features)):
        return
    then = (run.job(dataset.num_rows) or {}).get("labels") or Task(run.source().load()).digest()
    if then != Task(dataset).digest():
        raise InputError("other labels or another split picked this run's epoch, and some may now be test labels")
