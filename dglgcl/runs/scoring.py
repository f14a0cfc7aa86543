"""Scoring a run. The scores go into its metrics.json, and are printed where there is a display."""

import dataclasses
import time
from functools import partial
from typing import Any

from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import peak_memory
from dglgcl._utils.progress import Progress
from dglgcl._utils.runtime import Runtime, running
from dglgcl.data import Dataset, Source
from dglgcl.evaluation import Task
from dglgcl.evaluation.predictor import Predictor
from dglgcl.evaluation.probe import Probe, fit_probe
from dglgcl.evaluation.suite import evaluate_checked, scores_on_links
from dglgcl.methods.base import Method, was_fitted_on

from .run_folder import RunFolder
from .score_tables import link_tables, ranking_tables, score_tables
from .summaries import describe_data
from .verdict import verdict


def load_data(source: Source, model: Method[Any], progress: Progress) -> Dataset:
    if source.data is None and not model.generates_data:
        raise InputError(f"{model.title} needs DATA; only structural pre-training can generate its own")
    dataset = source.load(progress)
    if dataset.is_collection and not model.takes_collections:
        raise InputError(f"{dataset.name} is a collection of graphs, which only autogcl and structural take")
    progress.say(describe_data(dataset), at_once=True)
    return dataset


def _save_predictor(run: RunFolder, inputs: Inputs, task: Task, names: Any, probe: Probe, vectors: Tensor) -> Predictor:
    predictor = Predictor.of(probe, vectors, task, names, None if inputs.members else inputs.adjacency)
    run.save_predictor(predictor)
    return predictor


def saved_predictor(run: RunFolder, device: str, runtime: Runtime) -> Predictor:
    """A run that was not scored, or is of format 1, gets one now."""
    if (predictor := run.predictor()) is None:
        model = run.model(device)
        if (dataset := load_data(run.scored_source(), model, runtime.progress)).labels is None:
            raise InputError(f"{run.folder} has no labels to learn from; add them with `evaluate RUN --labels FILE`")
        inputs, task = run.training_inputs(model, dataset), Task(dataset)
        vectors = run.embeddings((len(inputs), model.embedding_dim_))
        predictor = _save_predictor(run, inputs, task, dataset.class_names, fit_probe(vectors, task), vectors)
    return predictor


def score_labels(
    run: RunFolder, model: Method[Any], inputs: Inputs, task: Task, names: tuple[str, ...] | None, source: Source
) -> None:
    started, shape, progress = time.perf_counter(), (len(inputs), model.embedding_dim_), inputs.runtime.progress
    keep = partial(_save_predictor, run, inputs, task, names)
    with progress.task("Evaluating"):
        scores = evaluate_checked(model, inputs, task, lambda: run.embeddings(shape), keep)
    costs = {"evaluation_seconds": time.perf_counter() - started, "evaluation_peak_memory_bytes": peak_memory()}
    scored_on = {"source": source.to_json(), "digest": task.digest()}
    split = {"split": source.to_json()["split"], "validation_rows": len(task.split.valid)}
    run.add_metrics({"scores": scores, **split, "scored_on": scored_on, **costs})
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


def score_again(
    run: RunFolder, named: dict[str, Any], read: dict[str, Any] | None, links: bool, device: str, progress: bool
) -> None:
    """`named` has any other root, labels or split."""
    model, trained_on = run.model(device), run.source()
    changes = {name: value for name, value in named.items() if value is not None}
    kept = {name: value for name, value in trained_on.read.items() if name.partition(".")[0] not in changes}
    source = dataclasses.replace(trained_on, read=kept | (read or {}), **changes)
    with (
        running(progress, lambda: "open the run with device='cpu'", run.folder) as runtime,
        runtime.progress.opening_with(lambda: verdict(run.metrics())),
    ):
        if source.data is None:
            if not score_without_data(run, model, runtime):
                raise InputError("this run has no data, and with rank_weight=0 nothing else to be scored on")
            return
        dataset = load_data(source, model, runtime.progress)
        inputs = run.training_inputs(model, dataset).using(runtime)
        check_unrecorded_selection(run, model, dataset)
        if dataset.labels is not None or not links:
            score_labels(run, model, inputs, Task(dataset), dataset.class_names, source)
        if links:
            score_links(run, model, dataset, source.split_number, runtime)


def check_unrecorded_selection(run: RunFolder, model: Method[Any], dataset: Dataset) -> None:
    """Format 1 did not keep the rows that picked the epoch, so only the same labels and split are safe."""
    if model.selected_epoch_ is None or model.selected_on_ is not None or dataset.labels is None:
        return
    if not was_fitted_on(model, model.inputs(dataset.graph, dataset.features)):
        return
    then = (run.job(dataset.num_rows) or {}).get("labels") or Task(run.source().load()).digest()
    if then != Task(dataset).digest():
        raise InputError("other labels or another split picked this run's epoch, and some may now be test labels")
