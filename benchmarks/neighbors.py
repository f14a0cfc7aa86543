"""Time, recall and accuracy of SUBLIME's three `neighbors` modes. Test scores are computed only with --test.

The time is an epoch's mean, with the refreshes of the candidates counted in. Recall compares the top-k of
each epoch with an exact search on the learner's vectors of that moment, for 500 nodes; that check is not counted.
"""

import statistics
import time
from typing import Any
from unittest.mock import patch

from torch import Tensor

import dglgcl
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN
from dglgcl.cli import parse_settings
from dglgcl.data.source import Source
from dglgcl.evaluation import Task, probe_score
from dglgcl.evaluation.learned_graph import learned_graph_score
from dglgcl.knn.space import Space
from dglgcl.methods.base.trainer import fitted_copy
from dglgcl.methods.sublime.metric_structure import MetricStructure
from dglgcl_kernels import Matrix

from .common import load, new_parser, report


def fit_and_measure(model: dglgcl.SUBLIME, graph: Any, features: Matrix) -> dict[str, float]:
    recalls, checking, top_k = [], [], MetricStructure.top_k

    def checked_top_k(structure: MetricStructure, vectors: Matrix, step: int, order: Tensor, draws: Draws) -> Tensor:
        ids, started, sample = top_k(structure, vectors, step, order, draws), time.perf_counter(), order[:500]
        truth = Space(vectors, None, 0, PLAIN).search_all(sample, ids.shape[1]).ids
        recalls.append(float((ids[sample, :, None] == truth[:, None, :]).any(2).float().mean()))
        checking.append(time.perf_counter() - started)
        return ids

    with patch.object(MetricStructure, "top_k", checked_top_k):
        seconds = model.fit(graph, features).history_.epoch_seconds
    return {"seconds per epoch": (sum(seconds) - sum(checking)) / len(seconds), "recall": statistics.mean(recalls)}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--test", action="store_true", help="for frozen settings only")
    args = parser.parse_args()
    dataset = load(Source(args.data, args.root))
    rows: list[dict[str, Any]] = []
    task = Task(dataset)

    def scores(model: dglgcl.SUBLIME) -> dict[str, float]:
        inputs = model.inputs(dataset.graph, dataset.features)
        gcn = learned_graph_score(model, inputs, task)
        probe = probe_score(model.embed(dataset.graph, inputs.features), task)
        return {"GCN": gcn.test(), "probe": probe.test()} if args.test else {"GCN": gcn.valid, "probe": probe.valid}

    for mode in ("batch", "candidates", "exact"):
        model = dglgcl.SUBLIME(**parse_settings(args.set), neighbors=mode)
        rows.append({"neighbors": mode, **fit_and_measure(model, dataset.graph, dataset.features), **scores(model)})
    untrained = fitted_copy(model, model.inputs(dataset.graph, dataset.features), epochs=0)
    rows.append(dict.fromkeys(rows[0], "") | {"neighbors": "untrained", **scores(untrained)})
    report(f"{dataset.name}: {'test' if args.test else 'validation'} {dataset.metric}", rows, args.json)


if __name__ == "__main__":
    main()
