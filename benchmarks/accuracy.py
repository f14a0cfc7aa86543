"""A method's scores over several seeds, beside its baselines. Test scores are computed only with --test.

Seed s also takes the data set's split s, where it has several or none. With --select, validation labels look at the
model every `select_every` epochs, so one run gives both the selected epoch and the last.
"""

import argparse
import dataclasses
import statistics
import time
from typing import Any

from dglgcl import SUBLIME
from dglgcl._graph.operators import gcn_operator
from dglgcl.cli import parse_settings
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.data.source import Source
from dglgcl.evaluation import Classifier, Score, Task, gcn_score, link_scores, probe_score
from dglgcl.evaluation.graph_suite import graph_scores, with_training_labels
from dglgcl.evaluation.suite import Comparison, link_subjects, selection_score
from dglgcl.methods import METHODS
from dglgcl.methods.base.estimator import Method
from dglgcl.methods.base.trainer import fitted_copy

from .common import ScoreTable, load, new_parser, report, with_random_edges


def node_scores(model: Method[Any], dataset: Dataset, args: argparse.Namespace) -> tuple[dict[str, Score], float]:
    """The scores, and the seconds of `fit` with its validations."""
    task, inputs = Task(dataset), model.inputs(dataset.graph, dataset.features)
    checks: list[Score] = []

    def validate(current: Method[Any]) -> float:
        checks.append(selection_score(current, inputs, task))
        return len(checks)  # The model stays the last epoch's; `checks` has the best one's score.

    started = time.perf_counter()
    comparison = Comparison(fitted_copy(model, inputs, validate if args.select else None), inputs)
    seconds, scores = time.perf_counter() - started, {}
    if checks:
        scores[f"{'GCN' if isinstance(model, SUBLIME) else 'probe'}, selected epoch"] = max(
            checks, key=lambda s: s.merit
        )
    scores |= {f"GCN, {subject}": score for subject, score in comparison.graph_scores(task).items()}
    scores |= {f"probe, {subject}": probe_score(make(), task) for subject, make in comparison.embeddings().items()}
    if args.supervised:
        scores["supervised GCN"] = gcn_score(
            gcn_operator(inputs.graph), inputs.features, task, Classifier(), model.settings.seed
        )
    return scores, seconds


def edge_scores(model: Method[Any], dataset: Dataset) -> tuple[dict[str, Score], float]:
    started = time.perf_counter()
    edges, comparison = link_subjects(model, dataset, model.settings.seed)
    seconds, scores = time.perf_counter() - started, {}
    for subject, make in comparison.embeddings().items():
        vectors = make()
        for name, valid in link_scores(vectors, edges.valid).items():
            scores[f"link {name}, {subject}"] = Score(valid, lambda z=vectors, n=name: link_scores(z, edges.test)[n])  # type: ignore[misc]
    return scores, seconds


def collection_scores(model: Method[Any], dataset: Dataset, semi_supervised: bool) -> tuple[dict[str, Score], float]:
    task, inputs, started = Task(dataset), model.inputs(dataset.graph, dataset.features), time.perf_counter()
    fitted = fitted_copy(model, with_training_labels(inputs, task) if semi_supervised else inputs)
    seconds, kinds = time.perf_counter() - started, graph_scores(fitted, inputs, task, seed=model.settings.seed)
    return {f"{kind}, {subject}": score for kind, rows in kinds.items() for subject, score in rows.items()}, seconds


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--method", choices=METHODS, default="sublime")
    parser.add_argument("--preset")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--split", type=int, help="one split for all seeds; the Planetoid and OGB sets have only 0")
    parser.add_argument("--random-splits", action="store_true", help="10/10/80 splits instead of the data set's own")
    parser.add_argument("--select", action="store_true", help="also score the epoch that validation labels pick")
    parser.add_argument("--supervised", action="store_true", help="also score a GCN that trains on the labels")
    parser.add_argument("--semi-supervised", action="store_true", help="AutoGCL also gets the training labels")
    parser.add_argument("--links", action="store_true", help="score link prediction instead of classes")
    parser.add_argument("--random-edges", type=float, default=0, help="add this many random edges for each real one")
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args = parser.parse_args()
    table, seconds = ScoreTable(args.test), []
    for seed in range(args.seeds):
        split = seed if args.split is None else args.split
        dataset = load(Source(args.data, args.root, split=0 if args.random_splits or args.links else split))
        if args.random_splits and dataset.labels is not None:
            dataset = dataclasses.replace(dataset, split=random_split(dataset.labels, split))
        dataset = with_random_edges(dataset, args.random_edges, seed)
        model = METHODS[args.method](preset=args.preset, **parse_settings(args.set, seed=seed))
        if dataset.is_collection:
            scores, taken = collection_scores(model, dataset, args.semi_supervised)
        else:
            scores, taken = edge_scores(model, dataset) if args.links else node_scores(model, dataset, args)
        seconds.append(taken)
        table.add(scores)
    title = f"{model.title} on {dataset.name}: {args.seeds} seeds, {statistics.mean(seconds):.0f} s a fit"
    report(title + ("" if args.links else f", {dataset.metric}"), table.rows(), args.json)


if __name__ == "__main__":
    main()
