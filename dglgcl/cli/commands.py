"""What the commands do."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Dataset
from ..data.source import Source
from ..errors import InputError
from ..evaluation import Task, evaluate, evaluate_links, split_edges
from ..evaluation.graph_suite import with_training_labels
from ..evaluation.ranking import held_out_graphs, ranking_correlations
from ..evaluation.suite import selection_score
from ..files import atomically
from ..finetuning import finetune
from ..methods import load, method_named
from ..methods.autogcl import AutoGCL
from ..methods.base import Method
from ..methods.structural import StructuralPretraining
from ..progress import showing_progress
from ..runs import Run, write_json
from .tables import describe_data, describe_training, print_link_scores, print_ranking, print_scores, print_tuning


def parse_settings(assignments: list[str], **options: int | None) -> dict[str, Any]:
    settings: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        name = name.replace("-", "_")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        if name in ("preset", "device", "task", "split"):
            raise InputError(f"a {name} is chosen with --{name}, not with --set")
        if name in settings:
            raise InputError(f"the setting {name} is given twice")
        settings[name] = None if value.lower() == "none" else value
    return settings


def _load(source: Source, model: Method[Any]) -> Dataset:
    if source.data is None and not isinstance(model, StructuralPretraining):
        raise InputError(f"{model.title} needs DATA; only structural pre-training can generate its own")
    with showing_progress():
        dataset = source.load()
    if dataset.is_collection and not model.takes_collections:
        raise InputError(f"{dataset.name} is a collection of graphs, which only autogcl and structural take")
    return dataset


def _score(run: Run, model: Method[Any], dataset: Dataset, split: int) -> None:
    started = time.perf_counter()
    with showing_progress():
        scores = evaluate(model, dataset, run.embeddings((dataset.num_rows, model.embedding_dim_)))
    run.add_metrics({"scores": scores, "split": split, "evaluation_seconds": time.perf_counter() - started})
    print_scores(dataset.name, scores)


def _score_ranking(run: Run, model: Any) -> None:
    graphs = held_out_graphs(model)
    untrained = model.fitted_copy(model.inputs(graphs), epochs=0)
    correlations = ranking_correlations({"trained": model, "untrained": untrained}, graphs)
    run.add_metrics({"ranking": correlations})
    print_ranking(correlations)


def _score_links(run: Run, model: Method[Any], dataset: Dataset, split: int) -> None:
    scores = evaluate_links(model, dataset, split=split, progress=True)
    run.add_metrics({"links": scores, "links_split": split})
    print_link_scores(scores)


def train(
    method: str,
    preset: str | None,
    device: str,
    settings: dict[str, Any],
    source: Source,
    out: Path,
    select_by_validation: bool,
    then_evaluate: bool,
    links: bool,
    semi_supervised: bool,
    overwrite: bool,
) -> None:
    model, run = method_named(method)(preset=preset, device=device, **settings), Run(out)
    run.claim(overwrite)
    if semi_supervised and not isinstance(model, AutoGCL):
        raise InputError("--semi-supervised is for autogcl")
    dataset = _load(source, model)
    print(describe_data(dataset), flush=True)
    with showing_progress():
        has_classes = dataset.labels is not None and not dataset.has_properties
        # What would stop the scoring is refused before training.
        task = Task(dataset) if select_by_validation or semi_supervised or (then_evaluate and has_classes) else None
        if links:
            split_edges(dataset.one_graph, source.split)
        started, inputs = time.perf_counter(), model.training_inputs(dataset.graph, dataset.features)
        if task and semi_supervised:
            inputs = with_training_labels(inputs, task)
        select = (lambda now: selection_score(now, inputs, task).valid) if task and select_by_validation else None
        model = model.fitted_copy(inputs, select)
        seconds = time.perf_counter() - started
        metrics = {
            "data": dataset.name,
            "select": "valid" if select_by_validation else "last",
            "selected_epoch": model.selected_epoch_,
            "resumed_from_step": None,
            "steps": len(model.history_.losses),
            "fit_seconds": seconds,
            **dataclasses.asdict(model.history_),
        }
        run.save(model, source, dataset, metrics)
    print(f"{describe_training(model, seconds)}\nSaved to {out}", flush=True)
    if then_evaluate and has_classes:
        _score(run, model, dataset, source.split)
    if then_evaluate and source.data is None and model.settings_.rank_weight:
        _score_ranking(run, model)
    if links:
        _score_links(run, model, dataset, source.split)


def embed(run: Path, device: str, source: Source, out: Path, overwrite: bool) -> None:
    if out.suffix != ".npy":
        raise InputError(f"--out must end in .npy, the format that is written, not be {out.name!r}")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    model = load(run, device=device)
    dataset = _load(source, model)
    print(describe_data(dataset), flush=True)
    with showing_progress():
        rows, width = model.embed(dataset.graph, dataset.features, out=out).shape
    print(f"Saved {rows:,} x {width} embeddings to {out}")


def _check_split(model: Method[Any], trained_on: Source, source: Source) -> None:
    if model.selected_epoch_ is not None and source.split != trained_on.split:
        raise InputError(
            f"the validation labels of split {trained_on.split} picked this run's epoch, "
            f"and some may be test labels of split {source.split}"
        )


def evaluate_run(folder: Path, device: str, links: bool, **changes: Any) -> None:
    run, model = Run(folder), load(folder, device=device)
    trained_on = run.source()
    source = dataclasses.replace(trained_on, **{name: value for name, value in changes.items() if value is not None})
    _check_split(model, trained_on, source)
    if source.data is None:
        return _score_ranking(run, model)
    dataset = _load(source, model)
    if not model.was_fitted_on(model.inputs(dataset.graph, dataset.features)):
        raise InputError(f"the graph or features of {dataset.name} have changed since {folder} was trained")
    if dataset.labels is not None or not links:
        _score(run, model, dataset, source.split)
    if links:
        _score_links(run, model, dataset, source.split)


def finetune_run(
    folder: Path, device: str, source: Source, task: Any, settings: dict[str, Any], out: Path | None, overwrite: bool
) -> None:
    model = load(folder, device=device)
    if out:
        if (out / "settings.json").exists():
            raise InputError(f"{out} holds a run; give --out a folder of its own")
        Run(out).claim(overwrite)
    dataset = _load(source, model)
    print(describe_data(dataset), flush=True)
    if model.selected_epoch_ is not None and model.was_fitted_on(model.inputs(dataset.graph, dataset.features)):
        _check_split(model, Run(folder).source(), source)
    if flags := settings.keys() & {"pretrained", "progress"}:
        raise InputError(f"unknown setting {flags.pop()!r}")
    settings |= {"split": source.split}
    tuned = finetune(model, dataset, task, progress=True, **settings)
    if out and tuned.task == "link":
        (out / "predictions.npy").unlink(missing_ok=True)  # An earlier task's.
    if out and tuned.task != "link":
        with atomically(out / "predictions.npy") as draft:
            np.save(draft, tuned.predict(dataset.graph, dataset.features).numpy())
    subjects = {
        "pretrained": tuned,
        "scratch": finetune(model, dataset, task, pretrained=False, progress=True, **settings),
    }
    scores = {name: {"valid": one.score_.valid, "test": one.score_.test()} for name, one in subjects.items()}
    print_tuning(f"{dataset.name}, {tuned.task} task", tuned.metric_, scores)
    if out:
        classes = None if tuned.classes_ is None else tuned.classes_.tolist()
        about = {
            "task": tuned.task,
            "metric": tuned.metric_,
            "classes": classes,
            "selected_epoch": tuned.selected_epoch_,
        }
        write_json(out / "metrics.json", about | {"scores": scores, "settings": tuned.settings.model_dump()})
