"""Arguments, data and output that the benchmark scripts share."""

import argparse
import dataclasses
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dgl
import torch
from rich import box
from rich.console import Console
from rich.table import Table

from dglgcl.data import Dataset
from dglgcl.data.source import Source
from dglgcl.evaluation import Score
from dglgcl.runs.run import Run


def new_parser(description: str | None, several: list[str] | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    about = "a data set's name or path; random:N is a random graph of N nodes, without labels"
    count: dict[str, Any] = {"nargs": "*", "default": several} if several else {}
    parser.add_argument("data", help=about, **count)
    parser.add_argument("--root", type=Path, default=Path("data"), help="where named data sets are")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting of the method")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    return parser


def load(source: Source) -> Dataset:
    if not (data := source.data or "").startswith("random:"):
        return source.load()
    size, generator = int(data.removeprefix("random:")), torch.Generator().manual_seed(0)
    sources, targets = torch.randint(size, (2, 7 * size), generator=generator)
    graph = dgl.to_bidirected(dgl.remove_self_loop(dgl.graph((sources, targets), num_nodes=size)))
    return Dataset(data, graph, torch.randn(size, 128, generator=generator))


def train_by_command(method: str, source: Source, out: Path, options: list[str]) -> tuple[dict[str, Any], float]:
    """The run's metrics, and the command's seconds. The data is parsed beforehand."""
    load(source)
    paths = {"root": source.root, "features": source.features, "labels": source.labels, "out": out}
    options = options + [f"--{name}={path}" for name, path in paths.items() if path]
    options += [f"--read={name}={value}" for name, value in source.read.items()]
    command, started = [sys.executable, "-m", "dglgcl", "train", method, str(source.data)], time.perf_counter()
    subprocess.run([*command, "--overwrite", *options], check=True, stdout=subprocess.DEVNULL)
    return Run(out).metrics, time.perf_counter() - started


def with_random_edges(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Adds `share` random undirected edges for each real one."""
    graph = dataset.graph
    if not share or graph is None:
        return dataset
    count, generator = round(share * graph.num_edges() / 2), torch.Generator().manual_seed(seed)
    noise = torch.randint(graph.num_nodes(), (2, count), generator=generator, dtype=graph.idtype)
    return dataclasses.replace(dataset, graph=dgl.add_edges(graph.formats("coo"), *noise))


class ScoreTable:
    """Means and standard deviations over seeds. Test scores are computed only if they were asked for."""

    def __init__(self, with_test: bool) -> None:
        self._with_test, self._runs = with_test, defaultdict[str, list[dict[str, float]]](list)

    def add(self, scores: dict[str, Score]) -> None:
        for subject, score in scores.items():
            self._runs[subject].append({"valid": score.valid} | ({"test": score.test()} if self._with_test else {}))

    def rows(self) -> list[dict[str, Any]]:
        def summary(values: list[float]) -> str:
            return f"{statistics.mean(values):.2f} ± {statistics.pstdev(values):.2f}"

        return [
            {"score": subject} | {part: summary([run[part] for run in runs]) for part in runs[0]}
            for subject, runs in self._runs.items()
        ]


def report(title: str, rows: list[dict[str, Any]], path: Path | None) -> None:
    table = Table(*rows[0], title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(
            *(
                f"{value:,.{2 + (abs(value) < 1)}f}"
                if isinstance(value, float)
                else ""
                if value is None
                else str(value)
                for value in row.values()
            )
        )
    Console(markup=False, width=200).print(table)
    if path:
        machine = {"processor": platform.machine(), "cores": os.cpu_count(), "threads": torch.get_num_threads()}
        versions = {name: version(name) for name in ("torch", "dgl", "numba")}
        path.write_text(json.dumps({"title": title, **machine, **versions, "rows": rows}, indent=2) + "\n")
