"""The seconds of one method's preparation, epoch and inference, in our code or a baseline's."""

import statistics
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
from dglgcl_kernels import reusing_memory

from .common import load
from .floor import Machine, floor_of, seconds_of

_Work = Callable[[], Any]
_MLP_UP_TO = 512  # Columns. SUBLIME's MLP learner has two square layers, so wider features get the attentive one.


@dataclass(frozen=True)
class Timing:
    method: str
    source: Source
    settings: dict[str, Any]
    machine: Machine
    epochs: int
    steps: int
    """A longer epoch is worked out from this many steps."""
    inference: bool


def _epoch(timing: Timing, clock: Callable[[_Work], float], before: _Work, steps: Sequence[_Work]) -> float:
    timed = steps[: timing.steps]
    return clock(before) + sum(map(clock, timed)) * len(steps) / len(timed)


def _median_epoch(timing: Timing, parts: Callable[[int], tuple[_Work, Sequence[_Work]]]) -> float:
    before, steps = parts(0)
    for warm_up in (before, *steps[:3]):
        warm_up()
    return statistics.median(_epoch(timing, seconds_of, *parts(epoch + 1)) for epoch in range(timing.epochs))


def measure(timing: Timing, peer_type: Any) -> dict[str, tuple[float, float | None]]:
    """For each phase its seconds and, in our code, its floor. It needs a process of its own, for the peak memory."""
    dataset, made = load(timing.source), dict[str, Any]()
    model = METHODS[timing.method](device="cpu", **timing.settings)
    inputs, floor = model.inputs(dataset.graph, dataset.features), partial(floor_of, machine=timing.machine)
    learner = {"learner": "mlp" if inputs.features.shape[1] <= _MLP_UP_TO else "attentive"}
    model = METHODS[timing.method](device="cpu", **timing.settings | (learner if timing.method == "sublime" else {}))

    def prepare() -> None:
        made["schedule"] = start(model, inputs)
        made["objective"] = model.new_objective(inputs, made["schedule"])

    with reusing_memory():
        figures: dict[str, tuple[float, float | None]] = {"preparation": (seconds_of(prepare), None)}
        objective, schedule = made.pop("objective"), made["schedule"]
        optimizers, size = objective.optimizers(), len(inputs)

        def ours(epoch: int) -> tuple[_Work, list[_Work]]:
            order = (draws := Draws(0, "epoch", epoch)).permutation(size)
            before = torch.no_grad()(partial(objective.before_epoch, epoch, order, draws))
            return before, [partial(take_step, objective, optimizers, b, 0) for b in schedule.batches(epoch, order)]

        if peer_type is None:
            figures["epoch"] = _median_epoch(timing, ours), _epoch(timing, floor, *ours(timing.epochs + 1))
    if peer_type is not None:
        peer = peer_type(objective)
        del figures["preparation"], objective, optimizers
        figures["epoch"] = _median_epoch(timing, lambda _: peer.epoch_parts()), None
    figures["peak"] = peak_memory() / 2**30, None
    if timing.inference and inputs.members is None:
        operator = gcn_operator(inputs.graph) if timing.method == "sublime" else model.operator(inputs)
        prepared = Inputs(operator, model.scaled_features(inputs))
        infer = (
            peer.inference(prepared)
            if peer_type
            else partial(embed_nodes, model.network_.eval().encoder, prepared, None)
        )
        with torch.no_grad():
            least = floor(infer) if peer_type is None else None
            figures["inference"] = min(seconds_of(infer) for _ in range(2 if size < 10**6 else 1)), least
    return figures
