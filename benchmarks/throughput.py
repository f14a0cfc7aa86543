"""Nodes per second and peak memory of SUBLIME refinement on the CPU, against plain DGL on the same algorithm and sizes.

Each measurement has a process of its own. Its first epoch warms up, and the median of the others counts.
"""

import multiprocessing
import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import dglgcl
from dglgcl.cli.commands import parse_settings
from dglgcl.methods.base import Inputs
from dglgcl.methods.sublime.settings import resolve

from .common import load, new_parser, report
from .plain_dgl import PlainSublime

SIZES = {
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
ALGORITHM = {"learner": "mlp", "activation": "relu", "neighbors": "batch", "tau": 1, "num_layers": 2}


def measure(implementation: str, data: str, root: Path, settings: dict[str, Any]) -> dict[str, Any]:
    dataset, model = load(data, root), dglgcl.SUBLIME(device="cpu", **settings)
    inputs = Inputs.checked(dataset.graph, dataset.features)
    size = len(inputs.features)
    if implementation == "dglgcl":
        del inputs
        history = model.fit(dataset.graph, dataset.features).history_
        seconds, loss = history.epoch_seconds, history.losses[-1]
    else:
        plain = PlainSublime(dataset.graph, inputs.features.to_dense(), resolve(model.settings, inputs))
        del inputs
        epochs = [plain.epoch() for _ in range(settings["epochs"])]
        seconds, loss = [time for time, _ in epochs], epochs[-1][1]
    epoch = statistics.median(seconds[1:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return {"seconds per epoch": epoch, "nodes per second": round(size / epoch), "peak GiB": peak, "last loss": loss}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=3, choices=range(1, 101), metavar="N", help="timed epochs")
    parser.add_argument("--batch-size", type=int, default=2000, help="of sampled training")
    parser.add_argument("--only", choices=["full-graph", "sampled"])
    args = parser.parse_args()
    changes = parse_settings(args.set)
    if unshared := changes.keys() - SIZES.keys():
        parser.error(f"the baseline follows only {', '.join(SIZES)}, not {', '.join(unshared)}")
    rows = []
    for training in [args.only] if args.only else ["full-graph", "sampled"]:
        batches = {"batch_size": args.batch_size} if training == "sampled" else {"full_graph": True}
        settings = SIZES | changes | ALGORITHM | batches | {"epochs": args.epochs + 1}
        figures = {}
        for implementation in ("plain DGL", "dglgcl"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                figures[implementation] = process.submit(
                    measure, implementation, args.data, args.root, settings
                ).result()
            speedup = figures["plain DGL"]["seconds per epoch"] / figures[implementation]["seconds per epoch"]
            rows.append({"training": training, "code": implementation, **figures[implementation], "speed-up": speedup})
    report(f"SUBLIME on {load(args.data, args.root).name}", rows, args.json)


if __name__ == "__main__":
    main()
