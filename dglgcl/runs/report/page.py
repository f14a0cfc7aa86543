"""Gathering a run's figures, and filling the page with them."""

import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from dglgcl import __version__
from dglgcl._training import History
from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import ScoreTable, image_of, new_axes
from dglgcl._utils.files import write_text
from dglgcl._utils.limits import gib
from dglgcl.data import Dataset
from dglgcl.evaluation import Task
from dglgcl.runs.run_folder import RunFolder
from dglgcl.runs.score_tables import link_tables, ranking_tables, score_tables
from dglgcl.runs.summaries import type_counts
from dglgcl.runs.verdict import verdict

from .embedding_map import embedding_map

_REPORT = "report.html"
_MOST_TYPES = 30
_PHASES = {
    "load": "Loading",
    "fit": "Preparation and training",
    "save": "Embedding and saving",
    "evaluation": "Evaluation",
}


def rendered(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return pages.get_template(template).render(version=__version__, **values)


def _scores(metrics: dict[str, Any]) -> list[ScoreTable]:
    tables = score_tables(metrics["data"], metrics["scores"]) if "scores" in metrics else []
    tables += link_tables(metrics["links"]) if "links" in metrics else []
    return tables + (ranking_tables(metrics["ranking"]) if "ranking" in metrics else [])


def _type_tables(dataset: Dataset) -> list[ScoreTable]:
    tables = []
    for what, counts in type_counts(dataset).items():
        rows, rest = [*counts.items()][:_MOST_TYPES], [*counts.values()][_MOST_TYPES:]
        rows += [(f"{len(rest):,} more", sum(rest))] if rest else []
        unit = "edges" if what == "relations" else "nodes"
        tables.append(ScoreTable(what.capitalize(), [unit], {name: {unit: count} for name, count in rows}, 0))
    return tables


def _curves(history: History, rows: int | None) -> str | None:
    if not history.losses:
        return None
    loss, speed = new_axes(2)
    steps, window = np.arange(1, len(history.losses) + 1), len(history.losses) // 50
    loss.plot(steps, history.losses, alpha=0.4 if window > 1 else 1, marker="." if len(steps) < 30 else None)
    if window > 1:
        loss.plot(steps[window - 1 :], np.convolve(history.losses, np.ones(window) / window, "valid"), color="C0")
    loss.set(xlabel="step", ylabel="loss")
    seconds = np.array(history.epoch_seconds)
    speed.plot(np.arange(1, len(seconds) + 1), rows / seconds if rows else seconds, marker=".", color="C2")
    speed.set(xlabel="epoch", ylabel="rows a second" if rows else "seconds", ylim=(0, 1.1 * speed.get_ylim()[1]))
    for axes in (loss, speed):
        axes.locator_params("x", integer=True, min_n_ticks=1)
    return image_of(loss)


def _costs(metrics: dict[str, Any], history: History, rows: int | None) -> dict[str, str]:
    costs = {
        words: f"{metrics[key]:,.1f} s" for phase, words in _PHASES.items() if (key := f"{phase}_seconds") in metrics
    }
    if rows and history.epoch_seconds:
        costs["Throughput, median epoch"] = f"{rows / np.median(history.epoch_seconds):,.0f} rows a second"
    for key, words in (("peak", "Peak memory until saved"), ("evaluation_peak", "Peak memory with evaluation")):
        costs |= {words: gib(metrics[f"{key}_memory_bytes"])} if f"{key}_memory_bytes" in metrics else {}
    if history.resumed_from_step is not None:
        costs["Resumed from step"] = f"{history.resumed_from_step:,}; the times above count from there"
    return costs | {"Device": history.device, "Processes": str(history.ranks)}


def write_report(
    folder: str | PathLike[str], out: str | PathLike[str] | None = None, *, root: Path | None = None
) -> Path:
    """Write the page, by default as report.html in the run's folder. `root` is where named data sets are now."""
    run = RunFolder(Path(folder))
    metrics, model = run.metrics(), run.model("cpu")
    seen: tuple[Any, ...]
    rows, seen, shown, missing = metrics.get("rows"), (None, None, None), None, None
    described = None
    if (source := run.scored_source()).data is not None:
        ids = run.node_ids()
        rows, vectors = len(ids), run.embeddings((len(ids), model.embedding_dim_))
        try:
            dataset = dataclasses.replace(source, root=root or source.root).load()
            inputs = run.training_inputs(model, dataset)
            if "scored_on" in metrics and Task(dataset).digest() != metrics["scored_on"]["digest"]:
                raise InputError("the labels or the split have changed since the scores were taken")
            classes = dataset.labels if dataset.labels is not None and dataset.labels.ndim == 1 else None
            seen, described = (inputs, classes, vectors), dataset
        except (InputError, OSError) as error:
            missing = str(error)
        shown = embedding_map(vectors, ids, described)
    page = rendered(
        "page.html",
        verdict=verdict(metrics),
        model=model,
        metrics=metrics,
        rows=rows,
        missing=missing,
        labels_from=source.labels.name if source.labels else None,
        scores=_scores(metrics),
        curves=_curves(model.history_, rows),
        costs=_costs(metrics, model.history_, rows),
        types=_type_tables(described) if described else [],
        map=shown,
        picture=model.picture(*seen),
    )
    path, usual = Path(out or run.folder / _REPORT), run.folder / _REPORT
    if path.resolve() == usual.resolve():
        run.add(_REPORT, page)
    else:
        write_text(path, page)
    return path
