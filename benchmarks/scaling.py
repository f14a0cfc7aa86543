"""The time for each node, and the peak memory, of one epoch through the command line, at a hundredth, a tenth and all
of DATA's size. A run that is finished in --runs already is not repeated.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from dglgcl._graph.edge_signal import sample_edges
from dglgcl._inputs.inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.data.source import Source
from dglgcl.methods import METHODS
from dglgcl.runs.run_folder import RunFolder

from .common import load, new_parser, report, train_by_command


def shrunk(dataset: Dataset, size: int, path: Path) -> Source:
    """Random nodes with their features and degrees, rewired with the same share of edges inside a class.

    An induced subgraph would lose most of its edges, and be cheaper for that reason alone.
    """
    inputs, draws = Inputs.checked(dataset.graph, dataset.features), Draws(0, "shrink")
    labels = torch.zeros(len(inputs)) if dataset.labels is None else dataset.labels
    inside = labels[torch.stack(sample_edges(inputs.graph, draws))].diff(dim=0).eq(0).double().mean()
    nodes = draws.subset(len(inputs), size)
    ends = torch.repeat_interleave(inputs.graph.pattern.row_lengths(nodes).long())
    ends = ends[draws.permutation(len(ends))][: len(ends) // 2 * 2]
    alike = ends[: int(inside * len(ends))]
    alike.copy_(alike[labels[nodes][alike].argsort(stable=True)])
    np.savez(path, edges=ends.view(-1, 2).int(), node_features=inputs.features.to_dense()[nodes])
    return Source(str(path), path.parent)


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2), ("microseconds a node", "peak GiB"), strict=True):
        for method in dict.fromkeys(row["method"] for row in rows):
            own = [row for row in rows if row["method"] == method]
            axes.plot(
                [row["nodes"] for row in own], [row[column] for row in own], marker="o", label=METHODS[method].title
            )
        axes.set(xscale="log", xlabel="nodes", ylabel=column, ylim=(0, None))
        axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--method", choices=METHODS, nargs="+", default=list(METHODS))
    parser.add_argument("--runs", type=Path, default=Path("runs/scaling"), help="the folder for the runs")
    parser.add_argument("--plot", type=Path, help="also draw the figures, as .png or .svg")
    args, rows = parser.parse_args(), list[dict[str, Any]]()
    args.runs.mkdir(parents=True, exist_ok=True)
    dataset = load(whole := Source(args.data, args.root))
    sources = {
        size: shrunk(dataset, size, args.runs / f"{size}.npz")
        for size in (dataset.num_rows // 100, dataset.num_rows // 10)
    }
    options = ["--preset", "ogbn-products", "--no-eval", *(part for one in args.set for part in ("--set", one))]
    for method in args.method:
        before = None
        for size, source in (sources | {dataset.num_rows: whole}).items():
            if not (run := RunFolder(args.runs / f"{method}-{size}")).is_finished:
                train_by_command(method, source, run.folder, options + ["--set", "cache=false"] * (method == "ftgcl"))
            seconds = (metrics := run.metrics())["fit_seconds"] + metrics["save_seconds"] + metrics["load_seconds"]
            each, peak = 1e6 * seconds / size, metrics["peak_memory_bytes"] / 2**30
            figures = {
                "seconds": seconds,
                "microseconds a node": each,
                "growth": before and each / before,
                "peak GiB": peak,
            }
            rows.append({"method": method, "nodes": size, **figures})
            before = each
    report(f"One epoch on {dataset.name}, from the cached data to saved embeddings", rows, args.json)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
