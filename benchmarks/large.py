"""One epoch through the command line on generated graphs that may be larger than memory, from the cache until saved.

Each graph has 15 edge rows and 64 features for a node, in ogbn-papers100M's binary layout. It is made in FOLDER, a
block at a time. With --ranks, each has one thread. The proportional memory counts shared pages once, and needs Linux.
"""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import psutil
from numpy.typing import NDArray

import dglgcl
from dglgcl.methods import METHODS

from .common import report

_EDGE_ROWS, _WIDTH, _LATENT, _COMMUNITY, _INSIDE = 15, 64, 24, 2000, 0.8
_BLOCK = 2**18


def _write(archive: ZipFile, name: str, shape: tuple[int, ...], blocks: Iterable[NDArray[Any]], **header: Any) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, {"shape": shape, "fortran_order": False, "descr": "<i4"} | header)
        for block in blocks:
            file.write(block.tobytes())


def generate(folder: Path, size: int) -> None:
    """Communities of 2,000 nodes with skewed degrees, under ids that carry no locality."""
    rng, starts, count = np.random.default_rng(0), range(0, size, _BLOCK), _EDGE_ROWS * size
    place_of = (id_of := rng.permutation(size).astype(np.int32)).argsort()
    centres = rng.standard_normal((size // _COMMUNITY + 1, _LATENT), np.float32)
    mixing = rng.standard_normal((_LATENT, _WIDTH), np.float32) / np.arange(1, _LATENT + 1, dtype="f")[:, None] ** 0.5

    def edges(start: int) -> NDArray[Any]:
        sources = rng.integers(size, size=_EDGE_ROWS * min(_BLOCK, size - start))
        anyone = np.where(rng.random(len(sources)) < _INSIDE, sources, rng.integers(size, size=len(sources)))
        targets = anyone // _COMMUNITY * _COMMUNITY + (_COMMUNITY * rng.random(len(sources)) ** 2).astype(int)
        return id_of[np.stack([sources, targets % size], 1)]

    def features(start: int) -> NDArray[Any]:
        shared = centres[place_of[start : start + _BLOCK] // _COMMUNITY]
        latent = 0.8 * shared + rng.standard_normal(shared.shape, np.float32)
        return latent @ mixing + 0.2 * rng.standard_normal((len(shared), _WIDTH), np.float32)

    (folder / "raw").mkdir(parents=True, exist_ok=True)
    with ZipFile(draft := folder / "draft.npz", "w") as archive:
        _write(archive, "edge_index", (2, count), map(edges, starts), fortran_order=True)
        _write(archive, "node_feat", (size, _WIDTH), map(features, starts), descr="<f4")
        for name, number in (("num_nodes_list", size), ("num_edges_list", count)):
            _write(archive, name, (1,), [np.array([number], "<i8")], descr="<i8")
    draft.replace(folder / "raw/data.npz")


def _generated(folder: Path, size: int) -> Path:
    if not ((data := folder / f"graph-{size}") / "raw/data.npz").exists():
        generate(data, size)
    return data


def _proportional_bytes(parent: psutil.Process) -> int:
    """The ranks stand still meanwhile, or a page that they let go in turn would count in full for each."""
    with contextlib.suppress(psutil.Error), contextlib.ExitStack() as resuming:  # A process may end meanwhile.
        for process in (processes := parent.children() or [parent]):
            process.suspend()
            resuming.callback(process.resume)
        return sum(process.memory_full_info().pss for process in processes)
    return 0


def train(method: str, data: Path, out: Path, ranks: int | None, options: list[str]) -> dict[str, float]:
    threads = {"OMP_NUM_THREADS": "1"} if ranks else {}
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"] if ranks else []
    command = [sys.executable, *launcher, "-m", "dglgcl", "train", method, str(data), f"--out={out}", *options]
    process, peak = psutil.Popen(command, env=os.environ | threads, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, _proportional_bytes(process))
        time.sleep(0.7)
    if process.returncode:
        raise SystemExit(f"{method} failed on {data}")
    metrics = dglgcl.open_run(out).metrics
    seconds = sum(metrics[f"{phase}_seconds"] for phase in ("load", "fit", "save"))
    return {"seconds": seconds, "peak GiB": metrics["peak_memory_bytes"] / 2**30, "proportional GiB": peak / 2**30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the graphs and the runs")
    parser.add_argument("--nodes", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--data", type=Path, nargs="+", help="these folders, in place of generated graphs")
    parser.add_argument("--method", choices=METHODS, nargs="+", default=["propagation", "sail"])
    parser.add_argument("--ranks", type=int, nargs="+", default=[None], help="by default one process with all threads")
    parser.add_argument("--memory", type=float, default=12, metavar="GIB")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    args, rows = parser.parse_args(), []
    options = ["--epochs=1", "--no-eval", "--device=cpu", "--set=out_dim=64", f"--memory={args.memory}"]
    args.folder.mkdir(parents=True, exist_ok=True)
    for data in args.data or (_generated(args.folder, size) for size in args.nodes):
        with dglgcl.memory_budget(args.memory):
            size = dglgcl.load_dataset(data).num_rows
        for method, ranks in itertools.product(args.method, args.ranks):
            with tempfile.TemporaryDirectory(dir=args.folder) as out:
                figures = train(method, data, Path(out), ranks, options)
            each = {"microseconds a node": 1e6 * figures["seconds"] / size}
            rows.append({"method": method, "nodes": size, "ranks": ranks} | figures | each)
    report(f"One epoch, within {args.memory:g} GiB", rows, args.json)


if __name__ == "__main__":
    main()
