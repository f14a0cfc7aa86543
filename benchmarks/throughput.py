"""The seconds of every phase of every method on the CPU, beside plain DGL, PyTorch Geometric and the machine's floor.

Without DATA it takes Cora, Coauthor CS, ogbn-arxiv and ogbn-products, which needs hours; --quick takes minutes.
"""

import argparse
import multiprocessing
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

from . import data_phases
from .cases import CASES, DGL, ON_COLLECTIONS, OURS, PYG, Case
from .common import load, new_parser, report, train_by_command
from .floor import Machine
from .method_phases import Timing, measure

PHASES = ("loading", "search", "epoch", "inference", "evaluation", "command")
_EVERYTHING, _QUICK = ["cora", "cs", "ogbn-arxiv", "ogbn-products"], ["cora"]
# Nodes. Past these, the activations or the exact targets of a whole graph do not fit in a laptop's memory or a day.
_FULL_GRAPH_UP_TO = {"structural": 3000}
_Row = dict[str, Any]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own. None if the machine's memory ended it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([measure.__module__, Case.__module__])
    with ProcessPoolExecutor(1, context) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool:
            return None


def _row(
    what: str, phase: str, ours: float, plain: Any = None, floor: Any = None, pyg: Any = None, peaks: str = ""
) -> _Row:
    ratios = {"speed-up": plain and plain / ours, "over floor": ours / floor if floor else None, "peak GiB": peaks}
    return {"of": what, "phase": phase, OURS: ours, DGL: plain, PYG: pyg, "floor": floor, **ratios}


def _data_rows(source: Source, dataset: Dataset, machine: Machine, phases: list[str]) -> Iterator[_Row]:
    if "loading" in phases:
        yield from (_row("data", phase, *figures) for phase, figures in data_phases.loading(source, machine).items())
    if "search" in phases and dataset.features is not None and not dataset.is_collection:
        yield _row("data", "neighbour search", *data_phases.search(dataset, machine))
    if (
        "evaluation" in phases
        and dataset.labels is not None
        and dataset.graph is not None
        and not dataset.is_collection
    ):
        yield _row("data", "evaluation: a probe", *data_phases.evaluation(dataset, machine))


def _method_rows(method: str, case: Case, timing: Timing, training: str) -> Iterator[_Row]:
    # PyTorch Geometric's sampler needs compiled extras that PyPI does not have.
    peers = {DGL: case.peers[DGL]} if training == "sampled" else case.peers
    codes = {code: _apart(measure, timing, peer) or {} for code, peer in ({OURS: None} | peers).items()}
    peaks = " / ".join(f"{figures['peak'][0]:.1f}" if figures else "too much" for figures in codes.values())
    for phase, (seconds, floor) in codes[OURS].items():
        plain, pyg = (codes.get(code, {}).get(phase, [None])[0] for code in (DGL, PYG))
        if phase != "peak":
            yield _row(f"{method}, {training}", phase, seconds, plain, floor, pyg, peaks * (phase == "epoch"))


def _command_rows(method: str, source: Source, quick: bool) -> Iterator[_Row]:
    """Default settings, so these do not have the sizes of the other rows."""
    with tempfile.TemporaryDirectory() as folder:
        metrics, seconds = train_by_command(method, source, Path(folder), ["--epochs", "1"] if quick else [])
    for phase in ("load", "fit", "save", "evaluation"):
        if f"{phase}_seconds" in metrics:
            yield _row(f"{method}, command", phase, metrics[f"{phase}_seconds"])
    peak = metrics.get("evaluation_peak_memory_bytes", metrics["peak_memory_bytes"]) / 2**30
    yield _row(f"{method}, command", "all, with start-up", seconds, peaks=f"{peak:.1f}")


def _rows(source: Source, args: argparse.Namespace, machine: Machine) -> Iterator[_Row]:
    dataset, changes = load(source), parse_settings(args.set)
    yield from _data_rows(source, dataset, machine, args.phase)
    cases = {} if dataset.graph is None else ON_COLLECTIONS if dataset.is_collection else CASES
    for method, case in cases.items():
        if method not in args.method:
            continue
        if unshared := changes.keys() - case.sizes.keys():
            raise SystemExit(f"{method}'s baseline follows only {', '.join(case.sizes)}, not {', '.join(unshared)}")
        kinds: dict[str, dict[str, Any]] = {"full-graph": {"full_graph": True}}
        if dataset.is_collection or dataset.num_rows > _FULL_GRAPH_UP_TO.get(method, 500_000):
            kinds = {}
        kinds["batches" if dataset.is_collection else "sampled"] = {"batch_size": args.batch_size or case.batch_size}
        chosen = [kind for kind in kinds if args.only in (None, kind) and {"epoch", "inference"} & set(args.phase)]
        for training in chosen:
            epochs = args.epochs or (1 if args.quick else max(1, min(9, 40_000 // dataset.num_rows)))
            settings = case.sizes | changes | case.algorithm | kinds[training] | {"epochs": epochs + 2}
            inference = "inference" in args.phase and training == chosen[0]
            timing = Timing(
                method, source, settings, machine, epochs, args.steps or (5 if args.quick else 40), inference
            )
            yield from _method_rows(method, case, timing, training)
        if "command" in args.phase and not str(source.data).startswith("random:"):
            yield from _command_rows(method, source, args.quick or dataset.num_rows > 500_000)


def plot(rows: list[_Row], path: Path) -> None:
    shown = [row for row in rows if row[DGL]][::-1]
    axes = Figure((9, 1.2 + 0.22 * len(shown)), layout="constrained").subplots()
    for code, marker, colour in (("floor", "|", "black"), (PYG, "^", "C2"), (DGL, "s", "C1"), (OURS, "o", "C0")):
        known = [at for at, row in enumerate(shown) if row[code]]
        axes.scatter(
            [shown[at][code] / shown[at][OURS] for at in known], known, marker=marker, color=colour, label=code
        )
    axes.set_yticks(
        range(len(shown)), [f"{r['data']}: {r['of']}, {r['phase']}" for r in shown], size=8, parse_math=False
    )
    axes.set(xscale="log", xlabel="time, as a multiple of dglgcl's", ylim=(-1, len(shown)))
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside upper right", ncols=4, frameon=False)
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
    parser.add_argument("--steps", type=int, choices=range(1, 10**5), metavar="N", help="timed steps of an epoch (40)")
    parser.add_argument("--batch-size", type=int, help="by default 2,000 seeds, 128 graphs, or a piece of 512 nodes")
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
