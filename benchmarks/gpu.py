"""Kernels, kNN and epochs on generated graphs of ogbn-arxiv's and ogbn-products' sizes. It reads no files.

Beside them stand torch.sparse, PyTorch Geometric, and the card's own rates.
It fails if a method's accuracy is not the CPU's.
A time is a median after a warm-up. No new measurement starts after six minutes, so that the run ends within eight.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dgl
import torch
from torch import Tensor

import dglgcl
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._graph.operators import gcn_operator
from dglgcl._inputs import Inputs
from dglgcl._training.loop import take_step
from dglgcl._utils.devices import resolve_device
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl.data import Dataset
from dglgcl.evaluation import Task, probe_score
from dglgcl.knn import nearest_neighbors
from dglgcl.methods import METHODS
from dglgcl.methods.base import fitted_copy, start
from dglgcl.methods.sublime.objective import SublimeObjective
from dglgcl.objective import Batch, Schedule
from dglgcl_kernels import contrastive_loss, sddmm, spmm

from .baselines.csr import Csr
from .cases import BACKENDS, CASES, PYG
from .common import report
from .pyg_sublime import PygSublime

SHAPES = {"arxiv": (169_343, 1_166_243, 128), "products": (2_449_029, 61_859_140, 100)}
_LAST_START = 360
_BATCHES = 20
_MOST_POINTS, _DIFFERS = 2, "too far apart"
Row = dict[str, Any]


def generate(nodes: int, edges: int, width: int, device: torch.device) -> tuple[dgl.DGLGraph, Tensor]:
    """Power-law degrees, the largest near 15,000, and features in clusters that overlap."""
    draw: dict[str, Any] = {"generator": torch.Generator(device).manual_seed(0), "device": device}
    name = torch.randperm(nodes, **draw).int()
    power = math.log(nodes) / math.log(max(2, edges / min(15_000, nodes / 4)))
    ranks = [(torch.rand(edges, **draw) ** p * nodes).long().clamp_(max=nodes - 1) for p in (1, power)]
    latent = torch.randn(47, 16, **draw)[name % 47] + torch.randn(nodes, 16, **draw)
    features = latent @ torch.randn(16, width, **draw) / 4 + 0.3 * torch.randn(nodes, width, **draw)
    return dgl.graph(tuple(name[rank].cpu() for rank in ranks), num_nodes=nodes), features


def milliseconds(run: Callable[[], object], device: torch.device, calls: int = 10, rounds: int = 3) -> float:
    times = []
    for count in [1] + [calls] * rounds:
        torch.get_device_module(device).synchronize(device)
        started = time.perf_counter()
        for _ in range(count):
            run()
        torch.get_device_module(device).synchronize(device)
        times.append((time.perf_counter() - started) / count)
    return 1000 * statistics.median(times[1:])


def row(what: str, ours: float, peer: str = "", theirs: float | None = None, note: str = "") -> Row:
    ratio = "" if theirs is None else theirs / ours
    return {"what": what, "ms": ours, "peer": peer, "peer's ms": theirs or "", "speed-up": ratio, "note": note}


def card(device: torch.device, shrink: int) -> Iterator[Row]:
    source = torch.ones(2**28 // shrink, device=device)
    target = torch.empty_like(source)
    taken = milliseconds(lambda: target.copy_(source), device)
    yield row("copy", taken, note=f"{2 * source.nbytes / taken / 1e6:,.0f} GB/s, read and written")
    for kind in (torch.float32, torch.bfloat16):
        square = torch.randn(max(16, 8192 // shrink), max(16, 8192 // shrink), dtype=kind, device=device)
        taken = milliseconds(lambda square=square: square @ square, device)  # type: ignore[misc]
        yield row(f"matrix product, {kind}", taken, note=f"{2 * len(square) ** 3 / taken / 1e9:,.1f} TFLOP/s")


@torch.no_grad()
def sparse_products(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    matrix = gcn_operator(to_adjacency(graph, x.device))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # torch calls its CSR tensors a beta feature.
        csr = torch.sparse_csr_tensor(*matrix.pattern.arrays, matrix.values, matrix.shape)
    gathered = matrix.pattern.num_entries * x.shape[1] * 4
    for what, ours, theirs in [
        ("SpMM", lambda: spmm(matrix, x), lambda: csr @ x),
        ("SDDMM", lambda: sddmm(matrix.pattern, x), lambda: torch.sparse.sampled_addmm(csr, x, x.T, beta=0)),
    ]:
        taken = milliseconds(ours, x.device)
        note = (
            f"{gathered / taken / 1e6:,.0f} GB/s gathered; largest degree {int(matrix.pattern.indptr.diff().max()):,}"
        )
        yield row(f"{name}: {what}", taken, "torch.sparse", milliseconds(theirs, x.device), note)


def loss_and_search(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    a, b = (x[:200_000, first : first + 64].clone().requires_grad_() for first in (0, 32))
    taken = milliseconds(lambda: torch.autograd.grad(contrastive_loss(a, b, block_size=2000), (a, b)), x.device)
    yield row(f"{name}: loss and gradients", taken, note=f"{len(a):,} rows of 64, blocks of 2,000")
    found, engines = [], set[str]()
    search = partial(nearest_neighbors, x, 10, runtime=Runtime(searches=engines))
    taken = milliseconds(lambda: found.append(search().recall), x.device, 1, 1)
    yield row(f"{name}: kNN, k 10", taken, note=f"{'; '.join(sorted(engines))}; recall {found[-1]:.3f}")


def full_graph_step(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    model = dglgcl.SUBLIME(device=x.device, full_graph=True, epochs=8).fit(graph, x)
    yield row(f"{name}: full-graph step", 1000 * statistics.median(model.history_.epoch_seconds[1:]))


def sampled_training(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    model = dglgcl.SUBLIME(
        device=x.device, readout="last", epochs=2, batch_size=2048, reweighting=0.6, feature_weight=0.2
    )
    history = model.fit(graph, x).history_
    yield row(f"{name}: sampled epoch", 1000 * history.epoch_seconds[-1], note="; ".join(history.searches))
    schedule, draws = Schedule.of(model.settings_, len(x)), Draws(0, "epoch")
    objective, order = model.new_objective(model.inputs(graph, x), schedule), draws.permutation(len(x)).to(x.device)
    assert isinstance(objective, SublimeObjective)
    with torch.no_grad():
        objective.before_epoch(0, order, draws)
    batches, optimizers = order.tensor_split(schedule.steps_per_epoch)[:_BATCHES], objective.optimizers()
    peer = PygSublime(objective)
    samples = [peer.samples(seeds, Draws(0, "step", step)) for step, seeds in enumerate(batches)]
    theirs = milliseconds(lambda: [peer.step(*pair) for pair in samples], x.device, 1) / len(batches)
    steps = [Batch(seeds, full_graph=False, step=step, number=step) for step, seeds in enumerate(batches)]
    ours = milliseconds(lambda: [take_step(objective, optimizers, step, 0) for step in steps], x.device, 1) / len(steps)
    yield row(f"{name}: sampled step", ours, "PyTorch Geometric", theirs, "only ours includes the sampling")


def _peers_step(model: Any, inputs: Inputs) -> float:
    schedule = start(model, inputs)
    peer = CASES[model.name].peer(model.new_objective(inputs, schedule), schedule, BACKENDS[PYG])
    steps = peer.epoch_parts(0)[1][:_BATCHES]
    return milliseconds(lambda: [step() for step in steps], model.device, 1, 1) / len(steps)


def every_method(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    """With default settings. SUBLIME's step is among the rows of `sampled_training`."""
    for method in (dglgcl.SAIL, dglgcl.FTGCL, dglgcl.AutoGCL, dglgcl.StructuralPretraining):
        model = method(device=x.device, epochs=2, **CASES[method.name].steady)
        inputs = model.inputs(graph, x)
        history = fitted_copy(model, inputs).history_
        theirs = _peers_step(model, inputs) * len(history.losses) / 2
        yield row(f"{name}: {method.title}, an epoch", 1000 * history.epoch_seconds[-1], "PyTorch Geometric", theirs)
    readout = dglgcl.Propagation(device=x.device).fit(graph, x)
    operator = Csr.of(gcn_operator(to_adjacency(graph, x.device)))

    def hops() -> None:
        h = x
        for _ in range(readout.settings_.far_hops):
            h = BACKENDS[PYG].product(operator.layout, operator.values, h).lerp_(x, 0.02)

    ours, theirs = (milliseconds(run, x.device, 1, 1) for run in (lambda: readout.embed(graph, x), hops))
    yield row(f"{name}: the readout", ours, "PyTorch Geometric", theirs, "only ours includes more than the hops")


def by_threads(name: str, graph: dgl.DGLGraph, x: Tensor) -> Iterator[Row]:
    """On the CPU, with as many of these as torch may use."""
    most = torch.get_num_threads()
    try:
        for threads in (count for count in (1, 2, 4, 8, 16) if count <= most):
            torch.set_num_threads(threads)
            history = dglgcl.SAIL(device="cpu", readout="last", epochs=2).fit(graph, x.cpu()).history_
            yield row(f"{name}: SAIL, an epoch on {threads} CPU threads", 1000 * history.epoch_seconds[-1])
    finally:
        torch.set_num_threads(most)


def accuracy(device: torch.device, size: int, steps: int) -> Iterator[Row]:
    """Each method's validation accuracy on a block model with noisy features, here and on the CPU."""
    graph = dglgcl.structure.block_model(size, 8, mean_degree=8, ratio=6, exponent=3)
    classes, draws = graph.ndata["block"].long(), Draws(0, "features")
    x = 0.15 * draws.normal(8, 32)[classes] + draws.normal(size, 32)
    task = Task(Dataset("blocks", graph, x, classes))
    for method in METHODS.values():
        models = (method(device=site, steps=steps, batch_size=size // 4).fit(graph, x) for site in (device, "cpu"))
        here, there = (probe_score(model.embed(graph, x), task).valid for model in models)
        note = f"{here:.1f}, and {there:.1f} on the CPU" + f": {_DIFFERS}" * (abs(here - there) > _MOST_POINTS)
        yield dict.fromkeys(row("", 0), "") | {"what": f"accuracy: {method.title}", "note": note}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this, for a trial")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    args, started = parser.parse_args(), time.perf_counter()
    device = resolve_device(args.device)
    title = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    rows = list(card(device, args.shrink))
    try:
        rows += accuracy(device, max(80, 10_000 // args.shrink), max(1, 40 // args.shrink))
        for name, (nodes, edges, width) in SHAPES.items():
            graph, x = generate(nodes // args.shrink, edges // args.shrink, width, device)
            whole = [full_graph_step, every_method, by_threads] if name == "arxiv" else []
            for measure in [sparse_products, loss_and_search, *whole, sampled_training]:
                if time.perf_counter() - started < _LAST_START:
                    rows += measure(name, graph, x)
                else:
                    rows.append(dict.fromkeys(rows[0], "") | {"what": f"{name}: {measure.__name__}", "note": "no time"})
    finally:  # A card that is too small for products still gives arxiv's figures.
        report(title + (f", sizes divided by {args.shrink}" if args.shrink > 1 else ""), rows, args.json)
    if any(_DIFFERS in one["note"] for one in rows):
        raise SystemExit(f"an accuracy is over {_MOST_POINTS} points from the CPU's")


if __name__ == "__main__":
    main()
