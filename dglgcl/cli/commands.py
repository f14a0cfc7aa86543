"""What the commands do with a trained run."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

from ..data import Dataset
from ..data.source import Source
from ..errors import InputError
from ..evaluation import Task, evaluate_links
from ..evaluation.ranking import held_out_graphs, ranking_correlations
from ..evaluation.suite import evaluate_checked
from ..exports import EMBEDDING_FORMATS, GRAPH_FORMATS, checked_format, export_embeddings, export_graph
from ..files import check_not_an_input, save_array, write_json
from ..finetuning import finetune
from ..inputs import Inputs
from ..limits import peak_memory
from ..methods import load
from ..methods.base import Method
from ..methods.structural import StructuralPretraining
from ..methods.sublime import SUBLIME
from ..progress import showing_progress, task
from ..result_folder import ResultFolder
from ..runs import Run
from ..score_tables import link_tables, ranking_tables, score_tables, tuning_tables
from .tables import describe_data, print_tables, say

_TUNED_METRICS, _PREDICTIONS = "metrics.json", "predictions.npy"


def load_data(source: Source, model: Method[Any]) -> Dataset:
    if source.data is None and not isinstance(model, StructuralPretraining):
        raise InputError(f"{model.title} needs DATA; only structural pre-training can generate its own")
    dataset = source.load()
    if dataset.is_collection and not model.takes_collections:
        raise InputError(f"{dataset.name} is a collection of graphs, which only autogcl and structural take")
    say(describe_data(dataset))
    return dataset


def score(run: Run, model: Method[Any], dataset: Dataset, inputs: Inputs, labelled: Task, source: Source) -> None:
    started, shape = time.perf_counter(), (dataset.num_rows, model.embedding_dim_)
    with task("Evaluating", None):
        scores = evaluate_checked(model, inputs, labelled, lambda: run.embeddings(shape))
    costs = {"evaluation_seconds": time.perf_counter() - started, "evaluation_peak_memory_bytes": peak_memory()}
    scored_on = {"source": source.to_json(), "digest": labelled.digest()}
    run.add_metrics({"scores": scores, "split": source.to_json()["split"], "scored_on": scored_on, **costs})
    print_tables(score_tables(dataset.name, scores))


def score_ranking(run: Run, model: Any) -> None:
    graphs = held_out_graphs(model)
    untrained = model.fitted_copy(model.inputs(graphs), epochs=0)
    correlations = ranking_correlations({"trained": model, "untrained": untrained}, graphs)
    run.add_metrics({"ranking": correlations})
    print_tables(ranking_tables(correlations))


def score_links(run: Run, model: Method[Any], dataset: Dataset, split: int) -> None:
    scores = evaluate_links(model, dataset, split=split)
    run.add_metrics({"links": scores, "links_split": split})
    print_tables(link_tables(scores))


def _files_of(run: Path) -> list[Path]:
    """A run's own files and its data's, or else one model's file."""
    return Run(run).own_and_data_files() if run.is_dir() else [run]


def _check_out(out: Path, formats: tuple[str, ...], overwrite: bool, inputs: list[Path]) -> str:
    suffix = checked_format(out, formats)
    check_not_an_input(out, inputs)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    return suffix


@showing_progress()
def embed(run: Path, device: str, source: Source, out: Path, overwrite: bool) -> None:
    direct = _check_out(out, EMBEDDING_FORMATS, overwrite, _files_of(run) + source.files()) == ".npy"
    model = load(run, device=device)
    dataset = load_data(source, model)
    if direct and dataset.node_ids is not None:
        say("A .npy file has no ids; a .parquet or .csv file would hold them too")
    vectors = model.embed(dataset.graph, dataset.features, out=out if direct else None)
    if not direct:
        export_embeddings(vectors, out, dataset.node_ids)
    say(f"Saved {len(vectors):,} x {vectors.shape[1]} embeddings to {out}")


@showing_progress()
def export(folder: Path, graph: bool, out: Path, overwrite: bool) -> None:
    _check_out(out, GRAPH_FORMATS if graph else EMBEDDING_FORMATS, overwrite, _files_of(folder))
    run = Run(folder)
    ids, model = run.node_ids(), run.model("cpu")
    if not graph:
        export_embeddings(run.embeddings((len(ids), model.embedding_dim_)), out, ids)
    elif isinstance(model, SUBLIME):
        export_graph(model.learned_graph_, out, ids)
    else:
        raise InputError(f"only SUBLIME learns a graph, and {folder} is a run of {model.title}")
    say(f"Saved the {'learned graph' if graph else 'embeddings'} of {len(ids):,} ids to {out}")


@showing_progress()
def report(folder: Path, root: Path | None, out: Path | None, overwrite: bool) -> None:
    from ..report import write_report

    if out:
        _check_out(out, (".html", ".htm"), overwrite, [])
    say(f"Saved the report to {write_report(folder, out, root=root)}")


def _check_unrecorded_selection(run: Run, model: Method[Any], dataset: Dataset, source: Source) -> None:
    """Format 1 did not keep the rows that picked the epoch, so only the same labels and split are safe."""
    if model.selected_epoch_ is None or model.selected_on_ is not None or dataset.labels is None:
        return
    if not model.was_fitted_on(model.inputs(dataset.graph, dataset.features)):
        return
    then = (run.job(dataset.num_rows) or {}).get("labels") or Task(run.source().load()).digest()
    if then != Task(dataset).digest():
        raise InputError("other labels or another split picked this run's epoch, and some may now be test labels")


@showing_progress()
def evaluate_run(folder: Path, device: str, links: bool, read: dict[str, Any], **changes: Any) -> None:
    model = (run := Run(folder)).model(device)
    trained_on = run.source()
    changes = {name: value for name, value in changes.items() if value is not None}
    kept = {name: value for name, value in trained_on.read.items() if name.partition(".")[0] not in changes}
    source = dataclasses.replace(trained_on, read=kept | read, **changes)
    if source.data is None:
        return score_ranking(run, model)
    dataset = load_data(source, model)
    inputs = run.training_inputs(model, dataset)
    _check_unrecorded_selection(run, model, dataset, source)
    if dataset.labels is not None or not links:
        score(run, model, dataset, inputs, Task(dataset), source)
    if links:
        score_links(run, model, dataset, source.split_number)


@showing_progress()
def finetune_run(
    folder: Path, device: str, source: Source, task: Any, settings: dict[str, Any], out: Path | None, overwrite: bool
) -> None:
    model = load(folder, device=device)
    if out and (Run(out).is_finished or Run(out).is_unfinished):
        raise InputError(f"{out} holds a run; give --out a folder of its own")
    results = ResultFolder(out) if out else None
    with results.claimed(overwrite) if results else contextlib.nullcontext():
        if results:
            results.check_can_take([_TUNED_METRICS, _PREDICTIONS], _files_of(folder) + source.files())
        _finetune(model, folder, source, task, settings, results)


def _finetune(
    model: Method[Any], folder: Path, source: Source, task: Any, settings: dict[str, Any], results: ResultFolder | None
) -> None:
    dataset = load_data(source, model)
    _check_unrecorded_selection(Run(folder), model, dataset, source)
    if flags := settings.keys() & {"pretrained", "progress"}:
        raise InputError(f"unknown setting {flags.pop()!r}")
    settings |= {"split": source.split_number}
    tuned = finetune(model, dataset, task, **settings)
    subjects = {"pretrained": tuned, "scratch": finetune(model, dataset, task, pretrained=False, **settings)}
    scores = {name: {"valid": one.score_.valid, "test": one.score_.test()} for name, one in subjects.items()}
    print_tables(tuning_tables(f"{dataset.name}, {tuned.task} task", tuned.metric_, scores))
    if results is None:
        return
    about = {
        "task": tuned.task,
        "metric": tuned.metric_,
        "classes": None if tuned.classes_ is None else tuned.classes_.tolist(),
        "selected_epoch": tuned.selected_epoch_,
    }
    with results.replacing() as draft:
        if tuned.task != "link":
            save_array(draft / _PREDICTIONS, tuned.predict(dataset.graph, dataset.features).numpy())
        write_json(draft / _TUNED_METRICS, about | {"scores": scores, "settings": tuned.settings.model_dump()})
