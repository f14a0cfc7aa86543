"""Training a run: load the data, fit, save, and score."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch

from dglgcl._inputs import Inputs, places
from dglgcl._storage import STARTED_IN
from dglgcl._training import Callback, Checkpoints, check_same_job
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import peak_memory
from dglgcl._utils.ranks import joined_ranks
from dglgcl._utils.runtime import Runtime, running
from dglgcl.data import Dataset, Source
from dglgcl.evaluation import Task, split_edges
from dglgcl.evaluation.graph_suite import with_training_labels
from dglgcl.evaluation.suite import selection_score
from dglgcl.methods import load
from dglgcl.methods.base import (
    Method,
    describe_job,
    fit_of,
    fitted_copy,
    inputs_reader,
    start,
    unfitted_copy,
    with_earlier_defaults,
)

from .folder import MANIFEST
from .run import Run
from .run_folder import RunFolder
from .scoring import load_data, score_labels, score_links, score_without_data
from .stored import NODES
from .summaries import describe_training
from .verdict import verdict


def train_run(
    model: Method[Any],
    data: Source | str | PathLike[str] | None,
    out: str | PathLike[str],
    *,
    select: Literal["last", "valid"] = "last",
    evaluate: bool = True,
    links: bool = False,
    semi_supervised: bool = False,
    callbacks: Sequence[Callback] = (),
    start_from: str | PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
    progress: bool = False,
) -> Run:
    """What `dglgcl train` does: fit a copy of the model, save it with its embeddings, and score it.

    Args:
        model: Only its arguments are used.
        data: A data set's name, a path, or a `dglgcl.data.Source` that adds features, labels or a split.
        out: The run's folder.
        select: Keep the `last` epoch, or let `valid` labels pick one.
        evaluate: Score the run, if the data has labels.
        links: Also score link prediction, which trains once more.
        semi_supervised: Train on a collection's training labels too.
        callbacks: As for `fit`.
        start_from: A run or a model to train on from. It gives the settings that `model` does not name.
        overwrite: Replace an earlier run in `out`.
        resume: Go on with the same call's stopped run.
        checkpoint_every: Seconds. By default 30, or more where writing is slow.
        progress: Show progress, and print what the command prints.
    """
    if not isinstance(model, Method):
        raise InputError(f"model must be one such as dglgcl.SAIL(), not {model!r}")
    started, source, run, model = time.perf_counter(), Source.of(data), RunFolder(Path(out)), model.__sklearn_clone__()
    if select not in ("last", "valid"):
        raise InputError(f"select must be 'last' or 'valid', not {select!r}")
    if semi_supervised and not model.takes_labels:
        raise InputError("--semi-supervised is for autogcl")
    if "encoder" in model.parts:
        raise InputError("a run cannot hold the code of your own encoder; use fit and save")
    earlier = None if start_from is None else _earlier_model(Path(start_from), model, run)
    if earlier:
        model = earlier.__sklearn_clone__().set_params(**_named(model))
    checkpoints, ranks = Checkpoints(run.checkpoint_folder, checkpoint_every, resume=resume), joined_ranks()
    claim = run.claimed(overwrite, resume) if ranks.leads else contextlib.nullcontext()
    with (
        claim,
        running(progress and ranks.leads, model._memory_advice, run.folder) as runtime,
        runtime.progress.opening_with(lambda: verdict(run.metrics())),
    ):
        if ranks.value_from(0, ranks.leads and resume and run.started_in_format_1):
            source = source.as_in_format_1()
        dataset = load_data(source, model, runtime.progress)
        if links:  # What would stop the scoring is refused before training.
            split_edges(dataset.one_graph, source.split_number)
        scored = evaluate and dataset.labels is not None
        task = Task(dataset) if scored or select == "valid" or semi_supervised else None
        selecting_task = task if select == "valid" else None
        with runtime.progress.task("Preparing"):
            inputs = inputs_reader(model, earlier)(dataset.graph, dataset.features).using(runtime)
        if earlier and start_from:
            _carry_selection(earlier, Path(start_from), dataset)
        training_inputs = with_training_labels(inputs, task) if task and semi_supervised else inputs
        checkpoints.job |= {"labels": selecting_task.digest()} if selecting_task else {}
        may_be_done = ranks.leads and resume and run.is_finished
        if ranks.value_from(
            0, may_be_done and _is_done(run, model, earlier, dataset, training_inputs, checkpoints.job, overwrite)
        ):
            runtime.progress.say(f"{run.folder} is trained already")
            model = run.model(str(model.device)) if ranks.leads else model
        else:
            if ranks.leads:
                run.check_can_save(model, source)
            choose = (lambda now: selection_score(now, inputs, selecting_task).merit) if selecting_task else None
            fit = partial(fitted_copy, model, training_inputs, choose, checkpoints, callbacks, earlier)
            about = {"data": dataset.name, "select": select} | (
                {"from": str(Path(start_from).resolve())} if start_from else {}
            )
            model = _fit_and_save(run, fit, source, dataset, training_inputs, about, checkpoints, started)
        if ranks.leads:
            one_rank = Runtime(progress=runtime.progress)
            if evaluate and task:
                score_labels(run, model, inputs.using(one_rank), task, dataset.class_names, source)
            if evaluate and source.data is None:
                score_without_data(run, model, one_rank)
            if links:
                score_links(run, model, dataset, source.split_number, one_rank)
    ranks.wait_for_all()  # torchrun waits only five minutes for the rank that scores.
    return Run(out, str(model.device))


def _named(model: Method[Any]) -> dict[str, Any]:
    return {name: value for name, value in model._arguments.given.items() if name != "preset" or value}


def _earlier_model(path: Path, model: Method[Any], run: RunFolder) -> Method[Any]:
    if path.exists() and run.folder.exists() and run.folder.samefile(path if path.is_dir() else path.parent):
        raise InputError(f"{run.folder} holds what this starts from, which stays; choose another --out")
    earlier = (
        RunFolder(path).model(str(model.device)) if (path / MANIFEST).exists() else load(path, device=model.device)
    )
    if earlier.name != model.name:
        raise InputError(f"a warm start needs a model of {model.title}, and {path} has one of {earlier.title}")
    return earlier


def _carry_selection(earlier: Method[Any], path: Path, dataset: Dataset) -> None:
    """The nodes whose labels picked the earlier epoch must stay out of tests, wherever their rows are now."""
    if (marks := earlier.selected_on_) is not None and (path / NODES).is_file():
        rows = torch.tensor(places(dataset.id_texts(), RunFolder(path).id_texts()))
        fit_of(earlier).selected_on_ = marks[rows].masked_fill_(rows < 0, -1)


def _is_done(
    run: RunFolder,
    model: Method[Any],
    earlier: Any,
    dataset: Dataset,
    inputs: Inputs,
    job: dict[str, Any],
    overwrite: bool,
) -> bool:
    """Whether the finished run is this very job's. Another job's is refused, unless it may be overwritten."""
    try:
        if not (saved := run.job(len(inputs))):
            raise InputError(f"cannot resume: {run.folder} is a finished run that has no job; use evaluate")
        model = with_earlier_defaults(model, saved) if STARTED_IN in saved else unfitted_copy(model)
        start(model, inputs, earlier)
        check_same_job(run.folder, saved, job | describe_job(model, inputs, selects="labels" in job))
        run.check_whole()
        if not run.has_ids_of(dataset):
            raise InputError(f"cannot resume: {run.folder} was trained with other ids")
    except InputError:
        if not overwrite:
            raise
        return False
    return True


def _fit_and_save(
    run: RunFolder,
    fit: Callable[[], Method[Any]],
    source: Source,
    dataset: Dataset,
    inputs: Inputs,
    about: dict[str, Any],
    checkpoints: Checkpoints,
    started: float,
) -> Method[Any]:
    loaded, model, fitted = time.perf_counter(), fit(), time.perf_counter()
    metrics = about | {
        "rows": len(inputs),
        "selected_epoch": model.selected_epoch_,
        "steps": len(model.history_.losses),
        "load_seconds": loaded - started,
        "fit_seconds": fitted - loaded,
        **dataclasses.asdict(model.history_),
    }
    run.save(model, inputs, source, dataset, metrics, checkpoints.job)
    if inputs.runtime.ranks.leads:
        run.add_metrics({"save_seconds": time.perf_counter() - fitted, "peak_memory_bytes": peak_memory()})
    inputs.runtime.progress.say(describe_training(model, fitted - loaded), f"Saved to {run.folder}")
    return model
