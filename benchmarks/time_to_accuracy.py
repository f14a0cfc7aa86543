"""The seconds until each code first reaches the best peer's final validation score, with features and without.

The clock runs from the loaded data to the embeddings, and stands still for the probe. A peer is checked at times that
double up to --budget. DATA may be a folder with edges.npy, features.npy and labels.npy.

    ours             one run of fit and embed, with the default settings
    the baselines    the same training in --peer, until its end or the budget's, and the encoder's own output
    BGRL, GraphMAE   a run for each time, so that each ends its cosine schedule
    DeepWalk, PecanPy   a run for each number of walks, which doubles while the budget is expected to allow it
"""

import argparse
import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dgl
import torch
from torch import Tensor

from dglgcl._inputs.inputs import Inputs
from dglgcl.cli import parse_settings
from dglgcl.data import Dataset
from dglgcl.evaluation import Task, probe_score
from dglgcl.methods import METHODS
from dglgcl.methods.base.trainer import start

from . import rivals
from .allocator import keeping_freed_memory
from .cases import BACKENDS, CASES, TORCH
from .common import new_parser, report
from .quality import load_graph

_METHODS = ["propagation", "sail", "ftgcl", "sublime", "autogcl"]
_WARM_UP_NODES = 100
_Checks = Iterator[tuple[Tensor, float]]
"""Embeddings, and the seconds that they took."""
Curves = dict[str, list[tuple[float, float]]]
"""For each code, the seconds and the score of each check."""


def _timed(make: Callable[..., Tensor], *arguments: Any) -> tuple[Tensor, float]:
    started = time.perf_counter()
    return make(*arguments), time.perf_counter() - started


def _model(name: str, args: argparse.Namespace, *more: str) -> Any:
    settings = parse_settings(args.set + ["cache=false"] * (name == "ftgcl"), seed=args.seed)
    return METHODS[name](device="cpu", **settings | parse_settings(list(more)))


def ours(name: str, data: Dataset, args: argparse.Namespace) -> _Checks:
    """A tiny run comes first, for the modules and the compiled kernels that load on first use."""

    def embed(model: Any, graph: Any, features: Any) -> Tensor:
        return model.fit(graph, features).embed(graph, features)

    nodes = torch.arange(min(_WARM_UP_NODES, data.num_rows))
    tiny = dgl.graph((nodes, nodes * nodes % len(nodes)), num_nodes=len(nodes))
    features = None if data.features is None else data.features[: len(nodes)]
    embed(_model(name, args, *["epochs=1"] * (name in CASES)), tiny, features)
    yield _timed(embed, _model(name, args), data.graph, data.features)


def baseline(name: str, data: Dataset, times: list[float], args: argparse.Namespace) -> _Checks:
    """It has our preparation, and is charged for it. Of the outputs, only the one that is scored counts."""
    torch.manual_seed(args.seed)
    started, model = time.perf_counter(), _model(name, args)
    schedule = start(model, inputs := model.inputs(data.graph, data.features))
    peer = CASES[name].peer(model.new_objective(inputs, schedule), schedule, BACKENDS[args.peer])
    done = itertools.count(1)
    for epoch in range(schedule.epochs):
        before, steps = peer.epoch_parts(epoch)
        before()
        for step in steps:
            step()
            peer.after_step(number := next(done))
            if (spent := time.perf_counter() - started) >= times[0] or number == schedule.steps:
                rows, seconds = _timed(peer.output)
                yield rows, spent + seconds
                started, times = time.perf_counter() - spent, [later for later in times if later > spent]
            if not times:
                return


def _for_each_time(rival: Callable[..., Tensor], data: Dataset, times: list[float], seed: int) -> _Checks:
    for seconds in times:
        yield _timed(lambda: rival(Inputs.checked(data.graph, data.features), seconds, seed))  # noqa: B023


def _with_more_walks(run: Callable[[int], tuple[Tensor, float]], budget: float) -> _Checks:
    for doublings in itertools.count():
        yield (result := run(2**doublings))
        if 2 * result[1] > budget:
            return


def peers(data: Dataset, args: argparse.Namespace) -> dict[str, _Checks]:
    if data.features is None:
        inputs, sizes = Inputs.checked(data.graph, None), (args.walk_length, args.seed)
        runs = {"DeepWalk": lambda walks: _timed(rivals.deepwalk, inputs, walks, *sizes)}
        if args.pecanpy:
            runs["PecanPy"] = lambda walks: rivals.pecanpy(args.pecanpy, inputs, walks, *sizes)
        return {title: _with_more_walks(run, args.budget) for title, run in runs.items()}
    times = [args.budget / 2**halvings for halvings in reversed(range(args.checks))]
    codes = {f"{METHODS[n].title} in {args.peer}": baseline(n, data, times, args) for n in args.method if n in CASES}
    others = {"BGRL": rivals.bgrl, "GraphMAE": rivals.graphmae}
    return codes | {title: _for_each_time(rival, data, times, args.seed) for title, rival in others.items()}


def standings(own: Curves, others: Curves) -> list[dict[str, Any]]:
    """`times sooner` is against the peer that reaches the target first."""
    target, curves = max(curve[-1][1] for curve in others.values()), own | others
    reached = {code: min((t for t, score in curve if score >= target), default=0) for code, curve in curves.items()}
    soonest = min(reached[code] for code in others if reached[code])
    return [
        {
            "code": code,
            "final score": curve[-1][1],
            "target": target,
            "seconds to the target": reached[code] or "never",
            "times sooner": soonest / reached[code] if reached[code] else None,
            "checks": ", ".join(f"{score:.1f} at {seconds:.1f} s" for seconds, score in curve),
        }
        for code, curve in curves.items()
    ]


def _curves(codes: dict[str, _Checks], task: Task) -> Curves:
    return {code: [(t, probe_score(rows, task).valid) for rows, t in checks] for code, checks in codes.items()}


def main() -> None:
    parser = new_parser(__doc__, ["cs"])
    parser.add_argument("--method", choices=_METHODS, nargs="+", default=_METHODS)
    parser.add_argument("--features", choices=["with", "without"], nargs="+", default=["with", "without"])
    parser.add_argument("--budget", type=float, default=60, help="the seconds of a peer's longest run")
    parser.add_argument("--checks", type=int, choices=range(1, 21), metavar="N", default=4, help="times of a peer")
    parser.add_argument("--peer", choices=BACKENDS, default=TORCH, help="the fastest in benchmarks.throughput")
    parser.add_argument("--pecanpy", type=Path, metavar="PYTHON", help="an interpreter that has PecanPy")
    parser.add_argument("--walk-length", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0, help="of the models and of the split")
    args, rows = parser.parse_args(), []
    for name, features in itertools.product(args.data, args.features):
        data = load_graph(name, args.root, args.seed)
        data = data if features == "with" else dataclasses.replace(data, features=None)
        scored = partial(_curves, task=Task(data))
        own = scored({METHODS[method].title: ours(method, data, args) for method in args.method})
        about = {"data": Path(name).stem, "features": features}
        with keeping_freed_memory():
            rows += [about | row for row in standings(own, scored(peers(data, args)))]
    report(f"Validation scores, with {args.budget:g} s for each peer", rows, args.json)


if __name__ == "__main__":
    main()
