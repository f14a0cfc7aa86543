"""What each paper's central idea adds to the probe's score, with default settings otherwise.

Data and splits are those of `benchmarks.quality`. Test scores are computed only with --test.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL
from dglgcl.cli import parse_settings
from dglgcl.evaluation import Task, probe_score
from dglgcl.methods.autogcl.objective import AutoGclNetwork

from .common import new_parser, report
from .quality import GRAPHS, load_graph


class RandomViews(AutoGCL):
    """The generators stay as they start."""

    def new_network(self) -> AutoGclNetwork:
        network = super().new_network()
        network.registered_generators.requires_grad_(False)
        return network


WITHOUT: dict[Any, dict[str, Callable[..., Any]]] = {
    SUBLIME: {
        "a learned graph": partial(
            SUBLIME, reweighting=0, feature_weight=0, learner_mask=0.4, anchor_mask=0.4, edge_drop=0.5
        ),
        "training the learner": partial(SUBLIME, learner_lr=1e-12),
        "bootstrapping": partial(SUBLIME, tau=1),
    },
    FTGCL: {
        "the topology view": partial(FTGCL, views=("feature", "neighborhood")),
        "the feature view": partial(FTGCL, views=("topology", "neighborhood")),
    },
    SAIL: {"the teacher": partial(SAIL, inter_weight=0), "intra-distillation": partial(SAIL, intra_weight=0)},
    AutoGCL: {"learned views": RandomViews},
}


def main() -> None:
    parser = new_parser(__doc__, GRAPHS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args, gains = parser.parse_args(), defaultdict[str, dict[str, float]](lambda: defaultdict(float))

    def accuracy(new: Callable[..., Any], data: str, seed: int) -> float:
        dataset = load_graph(data, args.root, seed)
        model = new(**parse_settings(args.set, seed=seed)).fit(dataset.graph, dataset.features)
        score = probe_score(model.embed(dataset.graph, dataset.features).cpu(), Task(dataset))
        return score.test() if args.test else score.valid

    for data in args.data:
        for method, ideas in WITHOUT.items():
            for seed in range(args.seeds):
                whole = accuracy(method, data, seed)
                for idea, without in ideas.items():
                    gains[f"{method.title}: {idea}"][data] += (whole - accuracy(without, data, seed)) / args.seeds
    rows = [{"idea": idea, **by_data, "mean": statistics.mean(by_data.values())} for idea, by_data in gains.items()]
    report(f"Points of {'test' if args.test else 'validation'} score gained, {args.seeds} seeds", rows, args.json)


if __name__ == "__main__":
    main()
