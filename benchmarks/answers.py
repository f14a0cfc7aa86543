"""Recommending, warm starts, and how soon `similar` and `predict` answer.

recommend DATA...  takes each data set's features as a bipartite graph, and scores held-out entries.
warm DATA          fits without a tenth of the nodes, and then adds them by a warm start and by a fresh fit.
queries RUN        times the commands on a finished run.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dgl
import pandas as pd
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import svds

import dglgcl
from dglgcl._graph import to_adjacency, to_scipy
from dglgcl.cli import parse_settings
from dglgcl.data import Dataset, Source
from dglgcl.evaluation import Task, probe_score, split_edges
from dglgcl.evaluation.links import LinkJudge
from dglgcl.evaluation.ranking import Factors

from .common import new_parser, report

Row = dict[str, Any]


def recommend(dataset: Dataset, part: str, seeds: int) -> Iterator[Row]:
    """SciPy's exact SVD is given the best of its ranks on the very edges that are reported."""
    entries = sp.coo_array(dataset.features)
    graph = dglgcl.from_dataframe(pd.DataFrame({"source": entries.row, "target": entries.col}), types=("row", "word"))
    runs: dict[str, list[dict[str, float]]] = {}
    for seed in range(seeds):
        judge = LinkJudge(edges := split_edges(graph, seed))
        assert edges.side is not None
        matrix = sp.diags_array(edges.side.float().numpy()) @ to_scipy(to_adjacency(edges.graph))
        left, strengths, right = svds(matrix, 256, random_state=0)
        asking, offered = torch.tensor(left * strengths).flip(1), torch.tensor(right.T.copy()).flip(1)
        exact = (Factors(asking[:, :rank], offered[:, :rank]) for rank in (1, 2, 4, 8, 12, 16, 24, 32, 64, 128, 256))
        scores = {name: row[part] for name, row in judge.baselines().items()}
        scores["best exact SVD"] = max((judge.scores(one)[part] for one in exact), key=lambda row: row["recall@10"])
        for name, row in scores.items():
            runs.setdefault(name, []).append(row)
    for name, rows in runs.items():
        yield {"data": dataset.name, "score": name} | {
            key: statistics.mean(row[key] for row in rows) for key in rows[0]
        }


def warm(dataset: Dataset, part: str, methods: list[str], settings: dict[str, Any]) -> Iterator[Row]:
    graph, x, task = dataset.graph, dataset.features, Task(dataset)
    assert graph is not None
    old = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))[: round(len(x) / 1.1)]
    before = dgl.node_subgraph(graph.formats("coo").long(), old), x[old]
    for name in methods:
        stored = (model := dglgcl.methods.method_named(name)(**settings).fit(*before)).embed(*before)
        for how, is_warm in (("warm start", True), ("fresh fit", False)):
            started = time.perf_counter()
            model.fit(graph, x, warm_start=is_warm)
            fitted, vectors = time.perf_counter(), model.embed(graph, x)
            row = {"method": name, "how": how, "fit": fitted - started, "embed": time.perf_counter() - fitted}
            score, cosine = probe_score(vectors, task), torch.cosine_similarity(vectors[old], stored).mean()
            yield row | {part: score.valid if part == "valid" else score.test(), "cosine to stored": float(cosine)}


def seconds(call: Any, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def queries(folder: str, with_all: bool) -> Iterator[Row]:
    run = dglgcl.open_run(folder)
    one = str(run.node_ids[0])
    with tempfile.TemporaryDirectory() as scratch:
        out = f"--overwrite --out {Path(scratch) / 'out.parquet'}"
        lines = {f"similar {folder} {one}": 5, f"similar {folder} {one} --unlinked": 5, f"predict {folder} {out}": 1}
        for line, repeats in (lines | ({f"similar {folder} {out}": 1} if with_all else {})).items():
            command = partial(
                subprocess.run, [sys.executable, "-m", "dglgcl", *line.split()], check=True, capture_output=True
            )
            yield {"call": line.removesuffix(out), "ms": 1000 * seconds(command, repeats)}
    yield {"call": "run.similar(id)", "ms": 1000 * seconds(lambda: run.similar(one), 21)}


def main() -> None:
    parser = new_parser(__doc__, ["recommend", "cora", "cs"])
    parser.add_argument("--features", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--method", action="append", help="for warm; by default sail")
    parser.add_argument("--seeds", type=int, default=3, help="splits, for recommend")
    parser.add_argument("--all", action="store_true", help="for queries: also time similar for every node")
    parser.add_argument("--test", action="store_true", help="show test scores in place of validation scores")
    args = parser.parse_args()
    (what, *names), part = args.data, "test" if args.test else "valid"
    datasets = (Source(name, args.root, args.features, args.labels).load() for name in names)
    if what == "queries":
        rows = [row for name in names for row in queries(name, args.all)]
    elif what == "warm":
        rows = [row for data in datasets for row in warm(data, part, args.method or ["sail"], parse_settings(args.set))]
    else:
        rows = [row for data in datasets for row in recommend(data, part, args.seeds)]
    report(what, rows, args.json)


if __name__ == "__main__":
    main()
