"""The seconds of one method's preparation, epoch and inference, in our code and the baselines'.

The codes take turns of a few steps, because a machine's speed drifts.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from dglgcl._graph.operators import gcn_operator
from dglgcl._inputs.inputs import Inputs
from dglgcl._training.loop import take_step
from dglgcl._utils.limits import peak_memory
from dglgcl._utils.randomness import Draws
from dglgcl.data.source import Source
from dglgcl.encoders.inference import embed_nodes
from dglgcl.methods import METHODS
from dglgcl.methods.base.trainer import start
from dglgcl.objective import Objective, Schedule
from dglgcl_kernels import reusing_memory

from .allocator import keeping_freed_memory
from .baselines.csr import Csr, features_of
from .baselines.peer import Peer, Work
from .cases import BACKENDS, OURS
from .common import load
from .floor import Machine, floor_of, seconds_of

FLOOR = "floor"
Seconds = dict[str, float]
"""Of each code."""
_TURN = 3  # Steps. FT-GCL cycles through three views.


@dataclass(frozen=True)
class Timing:
    method: str
    peer: type[Peer]
    source: Source
    settings: dict[str, Any]
    machine: Machine
    epochs: int
    steps: int
    """A longer epoch is worked out from this many steps."""
    phases: Sequence[str]


class _Ours:
    """With the calls of a `Peer`."""

    def __init__(self, objective: Objective, schedule: Schedule) -> None:
        self.objective, self.schedule, self.optimizers = objective, schedule, objective.optimizers()
        self.after_step = objective.after_step

    def epoch_parts(self, epoch: int) -> tuple[Work, list[Work]]:
        order = (draws := Draws(0, "epoch", epoch)).permutation(self.schedule.num_nodes)
        before = torch.no_grad()(partial(self.objective.before_epoch, epoch, order, draws))
        batches = self.schedule.batches(epoch, order)
        return before, [partial(take_step, self.objective, self.optimizers, batch, 0) for batch in batches]


_Codes = dict[str, _Ours | Peer]


def _epoch(codes: _Codes, epoch: int, most: int, clock: Callable[[Work], float] = seconds_of) -> Seconds:
    parts = {name: code.epoch_parts(epoch) for name, code in codes.items()}
    seconds = {name: clock(before) for name, (before, _) in parts.items()}
    for first in range(0, most, _TURN):
        for name, (_, steps) in parts.items():
            seconds[name] += sum(map(clock, steps[:most][first : first + _TURN])) * len(steps) / len(steps[:most])
    return seconds


def _anchor_updates(codes: _Codes, every: int | None, schedule: Schedule) -> Seconds:
    """An epoch's share of what SUBLIME does every so many steps."""
    if not every:
        return dict.fromkeys(codes, 0)
    with torch.no_grad():
        share = schedule.steps_per_epoch / every
        return {name: share * seconds_of(partial(code.after_step, every)) for name, code in codes.items()}


def _median_epoch(codes: _Codes, timing: Timing, schedule: Schedule, every: int | None) -> Seconds:
    """The warm-up has the views of the timed epochs, and moves SUBLIME's anchor once, which makes it grow."""
    numbers = range(_TURN, _TURN + timing.epochs)
    for epoch in numbers[:_TURN]:
        _epoch(codes, epoch, _TURN)
    _anchor_updates(codes, every, schedule)
    epochs = [_epoch(codes, epoch, timing.steps) for epoch in numbers]
    updates = _anchor_updates(codes, every, schedule)
    return {name: statistics.median(one[name] for one in epochs) + updates[name] for name in codes}


@torch.no_grad()
def _inference(model: Any, inputs: Inputs, codes: _Codes, machine: Machine) -> Seconds:
    """The encoder's output, without the readout."""
    operator = gcn_operator(inputs.graph) if model.name == "sublime" else model.operator(inputs)
    prepared, seconds = Inputs(operator, model.scaled_features(inputs)), defaultdict[str, list[float]](list)
    graph, x = Csr.of(operator), features_of(prepared.features)
    works: dict[str, Work] = {OURS: partial(embed_nodes, model.network_.eval().encoder, prepared, None)}
    works |= {name: partial(code.eval().embed, graph, x) for name, code in codes.items() if isinstance(code, Peer)}
    for name in [*works] * (2 if len(inputs) < 10**6 else 1):
        seconds[name].append(seconds_of(works[name]))
    return {name: min(runs) for name, runs in seconds.items()} | {FLOOR: floor_of(works[OURS], machine)}


def _prepared(timing: Timing) -> tuple[Any, Inputs, Objective, Schedule, float]:
    dataset, made = load(timing.source), list[Any]()
    model = METHODS[timing.method](device="cpu", **timing.settings)
    inputs = model.inputs(dataset.graph, dataset.features)
    seconds = seconds_of(lambda: made.extend([schedule := start(model, inputs), model.new_objective(inputs, schedule)]))
    return model, inputs, made[1], made[0], seconds


@keeping_freed_memory()
@reusing_memory()
def measure(timing: Timing, peers: Sequence[str]) -> dict[str, Seconds]:
    """For each phase, of our code, of these baselines and of the floor."""
    model, inputs, objective, schedule, preparation = _prepared(timing)
    ours: _Codes = {OURS: _Ours(objective, schedule)}
    codes = ours | {name: timing.peer(objective, schedule, BACKENDS[name]) for name in peers}
    figures = {"preparation": {OURS: preparation}}
    if "epoch" in timing.phases:
        figures["epoch"] = _median_epoch(codes, timing, schedule, getattr(objective.settings, "anchor_every", None))
        floor = partial(floor_of, machine=timing.machine)
        figures["epoch"][FLOOR] = _epoch(ours, _TURN, min(timing.steps, 2 * _TURN), floor)[OURS]
    if "inference" in timing.phases and inputs.members is None:
        figures["inference"] = _inference(model, inputs, codes, timing.machine)
    return figures


def peak_gib(timing: Timing, name: str) -> float:
    """Of our preparation and one code's first steps. It needs a process of its own."""
    with reusing_memory():
        objective, schedule = _prepared(timing)[2:4]
        if name == OURS:
            _epoch({name: _Ours(objective, schedule)}, 0, _TURN)
    if name != OURS:
        peer = timing.peer(objective, schedule, BACKENDS[name])
        del objective
        _epoch({name: peer}, 0, _TURN)
    return peak_memory() / 2**30
