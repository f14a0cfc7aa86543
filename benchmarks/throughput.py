"""Nodes per second and peak memory on the CPU, against plain DGL and PyTorch Geometric on the same algorithm and sizes.

Each measurement has a process of its own. Its first epoch warms up, and the median of the others counts.
"""

import multiprocessing
import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from dglgcl.cli.commands import parse_settings
from dglgcl.methods import METHODS
from dglgcl.training import Schedule

from .common import load, new_parser, report
from .peers import Peer
from .plain_autogcl import PlainAutoGcl, PygAutoGcl
from .plain_ftgcl import PlainFtgcl, PygFtgcl
from .plain_sail import PlainSail, PygSail
from .plain_sublime import PlainSublime


class Case(NamedTuple):
    peers: dict[str, Any]
    sizes: dict[str, Any]
    """What --set may change."""
    algorithm: dict[str, Any]
    """What makes ours the peers' algorithm."""


_SUBLIME_SIZES = {
    "k": 10,
    "hidden_dim": 256,
    "out_dim": 64,
    "proj_dim": 64,
    "search_batch_size": 2000,
    "contrast_batch_size": 2000,
    "fanouts": (10, 10),
    "dropout": 0.5,
    "edge_drop": 0.25,
    "reweighting": 0.6,
    "feature_weight": 0.2,
}
CASES = {
    "sublime": Case(
        {"plain DGL": PlainSublime},
        _SUBLIME_SIZES,
        {"learner": "mlp", "activation": "relu", "neighbors": "batch", "tau": 1, "num_layers": 2},
    ),
    "ftgcl": Case(
        {"plain DGL": PlainFtgcl, "PyTorch Geometric": PygFtgcl},
        {"out_dim": 512, "proj_dim": 128, "fanouts": (10, 10), "activation": "elu"},
        {"encoder": "gat", "num_layers": 2, "self_weight": 0},
    ),
    "autogcl": Case(
        {"plain DGL": PlainAutoGcl, "PyTorch Geometric": PygAutoGcl},
        {"hidden_dim": 128, "num_layers": 5, "proj_dim": 128},
        {"masking": True, "negatives": "both_views", "similarity_weight": 0},
    ),
    "sail": Case(
        {"plain DGL": PlainSail, "PyTorch Geometric": PygSail},
        {"out_dim": 512, "set_size": 10},
        {"warmup": 0, "refreshes": 1, "fading": 1, "negatives": 1, "dropout": 0},
    ),
}


def new_peer(kind: Any, model: Any, dataset: Any) -> Peer:
    """It gets the settings that `model` resolves, and what our preparation gives."""
    inputs = model.inputs(dataset.graph, dataset.features)
    untrained = model.fitted_copy(inputs, epochs=0)
    if kind is PlainSublime:
        return kind(dataset.graph, inputs.features.to_dense(), untrained.settings_)
    return kind(untrained._objective(inputs, Schedule.of(untrained.settings_, len(inputs))))


def measure(method: str, code: str, data: str, root: Path, settings: dict[str, Any]) -> dict[str, Any]:
    dataset, model = load(data, root), METHODS[method](device="cpu", **settings)
    if code == "dglgcl":
        history = model.fit(dataset.graph, dataset.features).history_
        seconds, loss = history.epoch_seconds, history.losses[-1]
    else:
        peer = new_peer(CASES[method].peers[code], model, dataset)
        epochs = [peer.epoch() for _ in range(settings["epochs"])]
        seconds, loss = [time for time, _ in epochs], epochs[-1][1]
    epoch = statistics.median(seconds[1:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    rate = round(dataset.num_rows / epoch)
    return {"seconds per epoch": epoch, f"{dataset.row_kind} per second": rate, "peak GiB": peak, "last loss": loss}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--method", choices=CASES, default="sublime")
    parser.add_argument("--epochs", type=int, default=3, choices=range(1, 101), metavar="N", help="timed epochs")
    parser.add_argument("--batch-size", type=int, help="by default 2,000 seeds, or 128 graphs")
    parser.add_argument("--only", choices=["full-graph", "sampled"])
    args = parser.parse_args()
    changes, case, rows = parse_settings(args.set), CASES[args.method], []
    if unshared := changes.keys() - case.sizes.keys():
        parser.error(f"the baseline follows only {', '.join(case.sizes)}, not {', '.join(unshared)}")
    dataset = load(args.data, args.root)
    if dataset.is_collection != (args.method == "autogcl"):
        parser.error("AutoGCL's baselines are for collections of graphs, and the others' for one graph")
    for training in ["batches"] if dataset.is_collection else [args.only] if args.only else ["full-graph", "sampled"]:
        size = args.batch_size or (128 if dataset.is_collection else 2000)
        batches = {"full_graph": True} if training == "full-graph" else {"batch_size": size}
        settings, figures = case.sizes | changes | case.algorithm | batches | {"epochs": args.epochs + 1}, {}
        # PyTorch Geometric's sampler needs compiled extras that PyPI does not have.
        for code in [*(["plain DGL"] if training == "sampled" else case.peers), "dglgcl"]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                figures[code] = process.submit(measure, args.method, code, args.data, args.root, settings).result()
        for code, row in figures.items():
            speedup = figures["plain DGL"]["seconds per epoch"] / row["seconds per epoch"]
            rows.append({"training": training, "code": code, **row, "speed-up": speedup})
    report(f"{METHODS[args.method].title} on {dataset.name}", rows, args.json)


if __name__ == "__main__":
    main()
