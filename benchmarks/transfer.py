"""Pre-train on DATA, fine-tune on other data sets, and compare with the same network from scratch.

DATA may be `generated`, for structural pre-training. Seed s pre-trains anew, and takes a random 10/10/80 split s of a
target, except that OGB's sets keep their own. Test scores are computed only with --test.
"""

import dataclasses
import statistics
import time
from typing import Any

from dglgcl import StructuralPretraining, finetune
from dglgcl.cli import parse_settings
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.data.source import Source
from dglgcl.evaluation import Score, Task, probe_score
from dglgcl.evaluation.baselines import raw_feature_embeddings
from dglgcl.methods import METHODS
from dglgcl.methods.base.embedding import encode
from dglgcl.methods.base.trainer import fitted_copy
from dglgcl.methods.pretraining.ranking import held_out_graphs, ranking_correlations

from .common import ScoreTable, load, new_parser, report


def _fixed(value: float) -> Score:
    return Score(value, lambda: value)


def frozen_scores(model: Any, untrained: Any, dataset: Dataset) -> dict[str, Score]:
    inputs = model.inputs(dataset.graph, None)
    subjects = {"frozen": encode(model, inputs), "frozen, untrained": encode(untrained, inputs)}
    subjects["the four features"] = raw_feature_embeddings(inputs.features)
    return {subject: probe_score(rows, Task(dataset)) for subject, rows in subjects.items()}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET[:TASK]", help="such as ogbg-molbace or cora:link")
    parser.add_argument("--method", choices=["autogcl", "structural"], default="structural")
    parser.add_argument("--preset")
    parser.add_argument("--tune", action="append", default=[], metavar="NAME=VALUE", help="a setting of fine-tuning")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-scratch", action="store_true", help="leave the baseline out, as for an ablation")
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args = parser.parse_args()
    corpus, table, seconds = (
        None if args.data == "generated" else load(Source(args.data, args.root)),
        ScoreTable(args.test),
        [],
    )
    for seed in range(args.seeds):
        model, started = (
            METHODS[args.method](preset=args.preset, **parse_settings(args.set, seed=seed)),
            time.perf_counter(),
        )
        model.fit(*(corpus.graph, corpus.features) if corpus else ())
        seconds.append(time.perf_counter() - started)
        untrained = None
        if isinstance(model, StructuralPretraining):
            graphs = held_out_graphs(model.settings)
            untrained = fitted_copy(model, model.inputs(graphs), epochs=0)
            for subject, row in ranking_correlations(
                {"trained": model.rank_nodes} if model.settings.rank_weight else {}, graphs
            ).items():
                table.add({f"Spearman (%), {name}, {subject}": _fixed(100 * rho) for name, rho in row.items()})
        for target in args.targets:
            name, _, task = target.partition(":")
            dataset, settings = load(Source(name, args.root)), parse_settings(args.tune, seed=seed, split=seed)
            if dataset.ogb_name is None and dataset.labels is not None:
                dataset = dataclasses.replace(dataset, split=random_split(dataset.labels, seed))
            scores = {"pre-trained": finetune(model, dataset, task or None, **settings).score_}
            if not args.no_scratch:
                scores["from scratch"] = finetune(model, dataset, task or None, pretrained=False, **settings).score_
            if untrained and dataset.features is None and not dataset.is_collection and task != "link":
                scores |= frozen_scores(model, untrained, dataset)
            table.add({f"{target}, {subject}": score for subject, score in scores.items()})
    report(
        f"{model.title} on {args.data}: {args.seeds} seeds, {statistics.mean(seconds):.0f} s a fit",
        table.rows(),
        args.json,
    )


if __name__ == "__main__":
    main()
