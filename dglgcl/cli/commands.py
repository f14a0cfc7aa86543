"""What the commands do."""

import dataclasses
import time
from pathlib import Path
from typing import Any

from ..data import Dataset
from ..data.source import Source
from ..errors import InputError
from ..evaluation import Task, evaluate, evaluate_links, split_edges
from ..evaluation.suite import selection_score
from ..methods import load, method_named
from ..methods.base import Method
from ..methods.inputs import Inputs
from ..progress import showing_progress
from ..runs import Run
from .tables import describe_data, describe_training, print_link_scores, print_scores


def parse_settings(assignments: list[str], **options: int | None) -> dict[str, Any]:
    settings: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        name = name.replace("-", "_")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        if name in ("preset", "device"):
            raise InputError(f"a {name} is chosen with --{name}, not with --set")
        if name in settings:
            raise InputError(f"the setting {name} is given twice")
        settings[name] = None if value.lower() == "none" else value
    return settings


def _score(run: Run, model: Method[Any], dataset: Dataset, split: int) -> None:
    started = time.perf_counter()
    with showing_progress():
        scores = evaluate(model, dataset, run.embeddings((dataset.num_nodes, model.settings_.out_dim)))
    run.add_metrics({"scores": scores, "split": split, "evaluation_seconds": time.perf_counter() - started})
    print_scores(dataset.name, scores)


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
    overwrite: bool,
) -> None:
    model, run = method_named(method)(preset=preset, device=device, **settings), Run(out)
    run.claim(overwrite)
    with showing_progress():
        dataset = source.load()
        print(describe_data(dataset), flush=True)
        then_evaluate &= dataset.labels is not None
        # What would stop the scoring is refused before training.
        task = Task(dataset) if select_by_validation or then_evaluate else None
        if links:
            split_edges(dataset.graph, source.split)
        started, inputs = time.perf_counter(), model.inputs(dataset.graph, dataset.features)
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
    if then_evaluate:
        _score(run, model, dataset, source.split)
    if links:
        _score_links(run, model, dataset, source.split)


def embed(run: Path, device: str, source: Source, out: Path, overwrite: bool) -> None:
    if out.suffix != ".npy":
        raise InputError(f"--out must end in .npy, the format that is written, not be {out.name!r}")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    model = load(run, device=device)
    with showing_progress():
        dataset = source.load()
        print(describe_data(dataset), flush=True)
        rows, width = model.embed(dataset.graph, dataset.features, out=out).shape
    print(f"Saved {rows:,} x {width} embeddings to {out}")


def evaluate_run(folder: Path, device: str, links: bool, **changes: Any) -> None:
    run, model = Run(folder), load(folder, device=device)
    trained_on = run.source()
    source = dataclasses.replace(trained_on, **{name: value for name, value in changes.items() if value is not None})
    if model.selected_epoch_ is not None and source.split != trained_on.split:
        raise InputError(
            f"the validation labels of split {trained_on.split} picked this run's epoch, "
            f"and some may be test labels of split {source.split}"
        )
    with showing_progress():
        dataset = source.load()
    if not model.was_fitted_on(Inputs.checked(dataset.graph, dataset.features)):
        raise InputError(f"the graph or features of {dataset.name} have changed since {folder} was trained")
    if dataset.labels is not None or not links:
        _score(run, model, dataset, source.split)
    if links:
        _score_links(run, model, dataset, source.split)
