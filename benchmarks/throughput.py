"""The seconds of every phase of every method on the CPU, beside DGL, PyG, plain torch and the machine's floor.

Without DATA it takes Cora, Coauthor CS, ogbn-arxiv and ogbn-products, which needs hours; --quick takes minutes.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dglgcl.cli import parse_settings
from dglgcl.data import Dataset
from dglgcl.data.source import Source
from dglgcl.objective import DEFAULT_BATCH_SIZE

from . import data_phases
from .cases import BACKENDS, CASES, DGL, ON_COLLECTIONS, OURS, PYG, TORCH
from .common import load, new_parser, report, train_by_command
from .floor import Machine
from .method_phases import FLOOR, Seconds, Timing, measure, peak_gib

PHASES = ("loading", "search", "epoch", "inference", "memory", "evaluation", "command")
_EVERYTHING, _QUICK = ["cora", "cs", "ogbn-arxiv", "ogbn-products"], ["cora"]
_FULL_GRAPH_UP_TO = 500_000  # Nodes. Past that, the activations do not fit in a laptop's memory.
_LIBRARY = "library call"
_Row = dict[str, Any]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own. None if the machine's memory ended it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([measure.__module__])
    with ProcessPoolExecutor(1, context) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool:
            return None


def _row(what: str, phase: str, figures: Seconds) -> _Row:
    """The ratio is that of the best other code to ours."""
    best = min((figures[code] for code in (*BACKENDS, _LIBRARY) if code in figures), default=None)
    columns = {code: figures.get(code) for code in (OURS, *BACKENDS, _LIBRARY, FLOOR)}
    return {"of": what, "phase": phase, **columns, "ratio": best / figures[OURS] if best and OURS in figures else None}


def _data_row(phase: str, figures: data_phases.Figures) -> _Row:
    return _row("data", phase, {code: one for code, one in zip((OURS, _LIBRARY, FLOOR), figures, strict=True) if one})


def _data_rows(source: Source, dataset: Dataset, machine: Machine, phases: list[str]) -> Iterator[_Row]:
    if "loading" in phases:
        yield from (_data_row(phase, figures) for phase, figures in data_phases.loading(source, machine).items())
    if "search" in phases and dataset.features is not None and not dataset.is_collection:
        yield _data_row("neighbour search", data_phases.search(dataset, machine))
    if (
        "evaluation" in phases
        and dataset.labels is not None
        and dataset.graph is not None
        and not dataset.is_collection
    ):
        yield _data_row("evaluation: a probe", data_phases.evaluation(dataset, machine))


def _method_rows(what: str, timing: Timing, peers: list[str]) -> Iterator[_Row]:
    print(f"Timing {timing.source.data}: {what}", file=sys.stderr)
    if {"epoch", "inference"} & set(timing.phases):
        figures = _apart(measure, timing, peers) or {"out of memory": {}}
        yield from (_row(what, phase, seconds) for phase, seconds in figures.items())
    if "memory" in timing.phases:
        peaks = {code: _apart(peak_gib, timing, code) for code in (OURS, *peers)}
        yield _row(what, "peak GiB", {code: peak for code, peak in peaks.items() if peak})


def _command_rows(method: str, source: Source, quick: bool) -> Iterator[_Row]:
    with tempfile.TemporaryDirectory() as folder:
        metrics, seconds = train_by_command(method, source, Path(folder), ["--epochs", "1"] if quick else [])
    for phase in ("load", "fit", "save", "evaluation"):
        if f"{phase}_seconds" in metrics:
            yield _row(f"{method}, command", phase, {OURS: metrics[f"{phase}_seconds"]})
    peak = metrics.get("evaluation_peak_memory_bytes", metrics["peak_memory_bytes"]) / 2**30
    yield _row(f"{method}, command", "all, with start-up", {OURS: seconds})
    yield _row(f"{method}, command", "peak GiB", {OURS: peak})


def _kinds(method: str, dataset: Dataset, batch_size: int | None) -> dict[str, dict[str, Any]]:
    """The settings for each way to train. Structural pre-training always takes a piece of the graph at a time."""
    if dataset.is_collection or method == "structural":
        return {"batches" if dataset.is_collection else "sampled": {"batch_size": batch_size} if batch_size else {}}
    sampled: dict[str, dict[str, Any]] = {"sampled": {"batch_size": batch_size or DEFAULT_BATCH_SIZE}}
    return sampled if dataset.num_rows > _FULL_GRAPH_UP_TO else {"full-graph": {"full_graph": True}} | sampled


def _rows(source: Source, args: argparse.Namespace, machine: Machine) -> Iterator[_Row]:
    dataset, changes = load(source), parse_settings(args.set)
    yield from _data_rows(source, dataset, machine, args.phase)
    cases = {} if dataset.graph is None else ON_COLLECTIONS if dataset.is_collection else CASES
    for method, case in cases.items():
        if method not in args.method:
            continue
        if unshared := changes.keys() - set(case.follows):
            raise SystemExit(f"{method}'s baseline follows only {', '.join(case.follows)}, not {', '.join(unshared)}")
        kinds = _kinds(method, dataset, args.batch_size)
        for number, training in enumerate(kind for kind in kinds if args.only in (None, kind)):
            epochs = args.epochs or (1 if args.quick else max(1, min(9, 40_000 // dataset.num_rows)))
            settings = changes | case.steady | kinds[training]
            phases = [phase for phase in args.phase if phase != "inference" or not number]
            steps = args.steps or (3 if args.quick else 12)
            timing = Timing(method, case.peer, source, settings, machine, epochs, steps, phases)
            yield from _method_rows(f"{method}, {training}", timing, args.peer)
        if "command" in args.phase and not str(source.data).startswith("random:"):
            yield from _command_rows(method, source, args.quick or dataset.num_rows > 500_000)


def plot(rows: list[_Row], path: Path) -> None:
    shown = [row for row in rows if row["ratio"] and row["phase"] != "peak GiB"][::-1]
    axes = Figure((9, 1.2 + 0.22 * len(shown)), layout="constrained").subplots()
    codes = FLOOR, _LIBRARY, TORCH, PYG, DGL, OURS
    for code, marker, colour in zip(codes, "|xD^so", ("black", "C4", "C3", "C2", "C1", "C0"), strict=True):
        known = [at for at, row in enumerate(shown) if row[code]]
        axes.scatter(
            [shown[at][code] / shown[at][OURS] for at in known], known, marker=marker, color=colour, label=code
        )
    axes.set_yticks(
        range(len(shown)), [f"{r['data']}: {r['of']}, {r['phase']}" for r in shown], size=8, parse_math=False
    )
    axes.set(xscale="log", xlabel="time, as a multiple of dglgcl's", ylim=(-1, len(shown)))
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside upper right", ncols=len(codes), frameon=False)
    axes.figure.savefig(path)  # type: ignore[union-attr]


def main() -> None:
    parser = new_parser(__doc__, _EVERYTHING)
    parser.add_argument("--features", type=Path, help="for your own graph, as for dglgcl train")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--read", action="append", metavar="NAME=VALUE")
    parser.add_argument("--method", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--phase", choices=PHASES, nargs="+", default=PHASES)
    parser.add_argument("--only", choices=["full-graph", "sampled"])
    parser.add_argument("--quick", action="store_true", help="one short epoch of everything, by default on Cora")
    parser.add_argument(
        "--epochs", type=int, choices=range(1, 101), metavar="N", help="timed epochs; the median counts"
    )
    parser.add_argument("--steps", type=int, choices=range(1, 10**5), metavar="N", help="timed steps of an epoch (12)")
    parser.add_argument("--batch-size", type=int, help="by default what each method takes when it samples")
    parser.add_argument("--peer", choices=BACKENDS, nargs="*", default=list(BACKENDS), help="the baselines to time")
    parser.add_argument("--plot", type=Path, help="also draw the figures, as .png or .svg")
    args, machine, rows = parser.parse_args(), Machine.measured(), []
    title = f"Seconds, at {machine.flops / 1e9:.0f} GFLOP/s and {machine.bandwidth / 1e9:.0f} GB/s"
    for data in _QUICK if args.quick and args.data is _EVERYTHING else args.data:
        source = Source(data, args.root, args.features, args.labels, 0, parse_settings(args.read, "--read"))
        rows += [{"data": load(source).name} | row for row in _rows(source, args, machine)]
    if not rows:
        parser.error("none of these methods and phases has a baseline for this data")
    report(title, rows, args.json)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
