"""Default embeddings on real graphs, beside the untrained models, the training-free baselines and the peers.

Seed s takes the random 10/10/80 split s, except that OGB's sets keep their own. DATA may be a folder with edges.npy,
features.npy and labels.npy. BGRL and GraphMAE each get the time of our slowest method on that graph, and a graph
without features gets DeepWalk instead. Test scores are computed only with --test.
"""

import argparse
import dataclasses
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import scipy.sparse as sp
from torch import Tensor

from dglgcl import SUBLIME
from dglgcl._inputs.inputs import Inputs
from dglgcl.cli import parse_settings
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.data.source import Source
from dglgcl.evaluation import Score, Task, probe_score
from dglgcl.evaluation.suite import Comparison
from dglgcl.methods import METHODS
from dglgcl_kernels import SparseMatrix

from . import rivals
from .common import load, new_parser, report

GRAPHS = ["cora", "citeseer", "photo", "computers", "cs", "actor", "chameleon-filtered"]
_METHODS = ["sail", "ftgcl", "sublime", "autogcl", "propagation"]
Result = tuple[str, Score, float | None]


def load_graph(name: str, root: Path, seed: int) -> Dataset:
    if (edges := Path(name, "edges.npy")).exists():
        source = Source(str(edges), root, edges.with_stem("features"), edges.with_stem("labels"))
    else:
        source = Source(name, root)
    dataset = load(source)
    assert dataset.labels is not None
    if dataset.ogb_name or Path(name, "split").is_dir():
        return dataset
    return dataclasses.replace(dataset, split=random_split(dataset.labels, seed))


def timed(subject: str, make: Callable[[], Tensor], task: Task) -> Result:
    started, rows = time.perf_counter(), make().cpu()
    seconds = time.perf_counter() - started
    return subject, probe_score(rows, task), seconds


def ours(name: str, dataset: Dataset, task: Task, seed: int, args: argparse.Namespace) -> Iterator[Result]:
    """The time is that of `fit` and `embed`, from the loaded data."""
    model = METHODS[name](**parse_settings(args.set + ["cache=false"] * (name == "ftgcl"), seed=seed))
    yield timed(model.title, lambda: model.fit(*(data := (dataset.graph, dataset.features))).embed(*data), task)
    comparison = Comparison(model, model.inputs(dataset.graph, dataset.features))
    if args.gcn and isinstance(model, SUBLIME):
        yield from ((f"GCN, {subject}", score, None) for subject, score in comparison.graph_scores(task).items())
    if model.history_.losses:
        yield f"{model.title}, untrained", probe_score(comparison.embeddings()["untrained"](), task), None


def others(dataset: Dataset, task: Task, seed: int, seconds: float, args: argparse.Namespace) -> Iterator[Result]:
    inputs = Inputs.checked(dataset.graph, dataset.features)
    if inputs.structural:
        yield timed("DeepWalk", lambda: rivals.deepwalk(inputs, args.walks, args.walk_length, seed), task)
        return
    is_counts = sp.issparse(dataset.features) or isinstance(inputs.features, SparseMatrix)
    yield timed("Three scales", lambda: rivals.three_scales(inputs, is_counts), task)
    if not args.no_peers:
        yield timed("BGRL", lambda: rivals.bgrl(inputs, seconds, seed), task)
        yield timed("GraphMAE", lambda: rivals.graphmae(inputs, seconds, seed), task)


def summary(figures: dict[str, dict[str, list[float]]]) -> list[dict[str, Any]]:
    names = list(dict.fromkeys(name for by_data in figures.values() for name in by_data))
    rows = []
    for subject, by_data in figures.items():
        means = {name: statistics.mean(values) for name, values in by_data.items()}
        spread = statistics.mean(map(statistics.pstdev, by_data.values()))
        totals = {"mean": statistics.mean(means.values()), "mean deviation": spread}
        rows.append({"subject": subject} | {name: means.get(name) for name in names} | totals)
    return rows


def main() -> None:
    parser = new_parser(__doc__, GRAPHS)
    parser.add_argument("--method", action="append", choices=METHODS, help="by default all but structural")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--gcn", action="store_true", help="also score a GCN on SUBLIME's graph")
    parser.add_argument("--no-peers", action="store_true", help="leave BGRL and GraphMAE out")
    parser.add_argument("--walks", type=int, default=10, help="DeepWalk's, from each node")
    parser.add_argument("--walk-length", type=int, default=40)
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args = parser.parse_args()
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for data in args.data:
        for seed in range(args.seeds):
            dataset = load_graph(data, args.root, seed)
            task = Task(dataset)
            results = [one for name in args.method or _METHODS for one in ours(name, dataset, task, seed, args)]
            results += others(dataset, task, seed, max(seconds or 0 for *_, seconds in results), args)
            for subject, score, seconds in results:
                scores[subject][Path(data).stem].append(score.test() if args.test else score.valid)
                if seconds is not None:
                    scores[f"Seconds: {subject}"][Path(data).stem].append(seconds)
    rows = sorted(summary(scores), key=lambda row: row["subject"].startswith("Seconds"))
    report(f"{'Test' if args.test else 'Validation'} scores, {args.seeds} seeds", rows, args.json)


if __name__ == "__main__":
    main()
