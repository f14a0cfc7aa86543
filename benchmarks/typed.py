"""Text and relations: what they are worth on WordNet, and what they cost as they grow.

WORDNET is a folder with edges.csv (source, target, relation) and nodes.csv (id, text, category).
Each row is one whole command in a process of its own, with an empty cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import dglgcl

from .common import new_parser, report

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def command(name: str, *arguments: object) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        line, started = [sys.executable, "-m", "dglgcl", "train", *map(str, arguments)], time.perf_counter()
        environment = os.environ | {"DGLGCL_CACHE": folder}
        subprocess.run([*line, "--out", f"{folder}/run"], check=True, capture_output=True, env=environment)
        seconds, metrics = time.perf_counter() - started, dglgcl.open_run(f"{folder}/run").metrics
    scores = metrics.get("scores", {}).get("probe", {})
    peak = metrics.get("evaluation_peak_memory_bytes", metrics["peak_memory_bytes"])
    row = {"run": name, "seconds": seconds, "reading and encoding": metrics["load_seconds"], "GiB": peak / 2**30}
    return row | {subject: scores.get(subject, {}).get("test") for subject in ("trained", "untrained", "training_free")}


def generated(folder: Path, texts: pa.Array, nodes: int, edges: int, relations: int) -> list[object]:
    """Each text joins two of WordNet's, so nearly all differ. The relations follow Zipf's law."""
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, relations + 1)
    kinds = pa.array([f"r{number}" for number in range(relations)])
    ends = {name: rng.integers(nodes, size=edges) for name in ("source", "target")}
    relation = kinds.take(rng.choice(relations, edges, p=chances / chances.sum()))
    pyarrow.csv.write_csv(pa.table(ends | {"relation": relation}), folder / "edges.csv")
    halves = (texts.take(rng.integers(len(texts), size=nodes)).to_pylist() for _ in range(2))
    joined = [f"{first[:60]} {second[:60]}" for first, second in zip(*halves, strict=True)]
    pyarrow.csv.write_csv(pa.table({"id": np.arange(nodes), "text": joined}), folder / "nodes.csv")
    return [folder / "edges.csv", "--features", folder / "nodes.csv", "--set", "out_dim=256"]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--parts", default="wordnet,text-model,growth", help="which of these to run")
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the largest generated graph")
    args, rows = parser.parse_args(), []
    edges, nodes = Path(args.data) / "edges.csv", Path(args.data) / "nodes.csv"
    wordnet = [edges, "--features", nodes, "--labels", nodes]
    if "wordnet" in args.parts:
        rows += [command(method, method, *wordnet) for method in ("sail", "propagation")]
        rows.append(command("sail, relations ignored", "sail", *wordnet, "--read", "relation=none"))
    if "text-model" in args.parts:
        rows.append(command("sail, text model", "sail", *wordnet, "--text-model", TEXT_MODEL))
    for size in (args.nodes // 4, args.nodes) if "growth" in args.parts else ():
        with tempfile.TemporaryDirectory() as folder:
            data = generated(Path(folder), pyarrow.csv.read_csv(nodes)["text"], size, 10 * size, 2000)
            rows.append(command(f"{size:,} texts, {10 * size:,} edges", "propagation", *data))
    report("Text and relations", rows, args.json)


if __name__ == "__main__":
    main()
