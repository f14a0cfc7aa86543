"""SUBLIME's scores over several seeds, beside its baselines. Test scores are computed only with --test.

Seed s also takes the data set's split s, where it has several or none. Validation labels look at the learned
graph every `select_every` epochs, so one run gives both the selected epoch and the last.
"""

import statistics
import time
from collections import defaultdict
from typing import Any

import dglgcl
from dglgcl.cli.commands import parse_settings
from dglgcl.data import Dataset
from dglgcl.evaluation import Score, Task, probe_score
from dglgcl.evaluation.baselines import training_free_embeddings
from dglgcl.evaluation.suite import learned_graph_score, plain_graph_of, plain_graph_score, untrained_copy

from .common import load, new_parser, report, with_random_edges


def run_seed(model: dglgcl.SUBLIME, dataset: Dataset, select: bool) -> tuple[dict[str, Score], float]:
    """The scores, and the seconds of `fit` with its validations."""
    task, inputs = Task(dataset), model.inputs(dataset.graph, dataset.features)
    checks: list[Score] = []

    def validate(current: dglgcl.SUBLIME) -> float:
        checks.append(learned_graph_score(current, inputs, task))
        return len(checks)  # The model stays the last epoch's; `checks` has the best one's score.

    started = time.perf_counter()
    model.fit(dataset.graph, inputs.features, select=validate if select else None)
    seconds = time.perf_counter() - started
    untrained, plain = untrained_copy(model, dataset), plain_graph_of(model, inputs)
    scores = {"GCN, selected epoch": max(checks, key=lambda score: score.valid)} if checks else {}
    return scores | {
        "GCN, last epoch": checks[-1] if checks else learned_graph_score(model, inputs, task),
        "GCN, untrained learner": learned_graph_score(untrained, inputs, task),
        "GCN, given or kNN graph": plain_graph_score(model, plain, inputs, task),
        "probe, last epoch": probe_score(model.embed(dataset.graph, inputs.features), task),
        "probe, untrained encoder": probe_score(untrained.embed(dataset.graph, inputs.features), task),
        "probe, training-free": probe_score(training_free_embeddings(plain, inputs.features), task),
    }, seconds


def summary(values: list[float]) -> str:
    return f"{statistics.mean(values):.2f} ± {statistics.pstdev(values):.2f}"


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--preset")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--split", type=int, help="one split for all seeds; the Planetoid and OGB sets have only 0")
    parser.add_argument("--select", action="store_true", help="also score the epoch that validation labels pick")
    parser.add_argument("--random-edges", type=float, default=0, help="add this many random edges for each real one")
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args = parser.parse_args()
    by_subject, seconds = defaultdict(list), []
    for seed in range(args.seeds):
        dataset = load(args.data, args.root, seed if args.split is None else args.split)
        model = dglgcl.SUBLIME(preset=args.preset, **parse_settings(args.set, seed=seed))
        scores, taken = run_seed(model, with_random_edges(dataset, args.random_edges, seed), args.select)
        seconds.append(taken)
        for subject, score in scores.items():
            by_subject[subject].append({"valid": score.valid} | ({"test": score.test()} if args.test else {}))
    rows: list[dict[str, Any]] = [
        {"score": subject} | {part: summary([run[part] for run in runs]) for part in runs[0]}
        for subject, runs in by_subject.items()
    ]
    title = f"{dataset.name}: {dataset.metric}, {args.seeds} seeds, {statistics.mean(seconds):.0f} s a fit"
    report(title, rows, args.json)


if __name__ == "__main__":
    main()
