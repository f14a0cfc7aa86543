"""The one training loop. A method gives it an `Objective`."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from dglgcl_kernels import count_blocks

from .errors import InputError
from .progress import task
from .randomness import Draws
from .settings import TrainingSettings

FULL_GRAPH_UP_TO = 50_000
DEFAULT_BATCH_SIZE = 2048
_STEPS_UNREAD = 200  # Reading a loss makes the host wait for the device.


@dataclass(frozen=True)
class Schedule:
    num_nodes: int
    epochs: int
    batch_size: int | None
    """None trains on the full graph."""

    @staticmethod
    def of(settings: TrainingSettings, num_nodes: int) -> "Schedule":
        sampled = num_nodes > FULL_GRAPH_UP_TO and not settings.full_graph
        batch_size = settings.batch_size or (DEFAULT_BATCH_SIZE if sampled else None)
        enough = math.ceil(settings.steps / count_blocks(num_nodes, batch_size))
        return Schedule(num_nodes, enough if settings.epochs is None else settings.epochs, batch_size)

    @property
    def steps_per_epoch(self) -> int:
        return count_blocks(self.num_nodes, self.batch_size)


@dataclass(frozen=True)
class Batch:
    nodes: Tensor
    """In random order."""
    full_graph: bool
    step: int = 0

    @property
    def seeds(self) -> Tensor | None:
        """What a sampler grows from. With None it gives the whole graph, in the order of its ids."""
        return None if self.full_graph else self.nodes


class Objective(nn.Module, ABC):
    """A method during training. All that changes from step to step belongs in its `state_dict`."""

    @abstractmethod
    def optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def loss(self, batch: Batch, draws: Draws) -> Tensor: ...

    def before_epoch(self, epoch: int, order: Tensor, draws: Draws) -> None:
        """Preparation, without gradient. The epoch will visit the nodes in `order`."""

    def before_step(self, step: int, optimizers: list[torch.optim.Optimizer]) -> None:
        """Updates outside the optimiser, without gradient."""

    def after_epoch(self, epochs: int) -> None:
        """Updates outside the optimiser, without gradient. So many epochs are done."""


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    """One for each step."""
    epoch_seconds: list[float] = field(default_factory=list)
    device: str = "cpu"
    searches: list[str] = field(default_factory=list)
    """What did the global neighbour searches."""

    def add_losses(self, losses: list[Tensor]) -> None:
        for loss in torch.stack(losses).tolist():
            self.losses.append(loss)
            if not math.isfinite(loss):
                raise InputError(f"the loss is {loss} at step {len(self.losses)}; lower lr or rescale the features")


def train(
    objective: Objective, schedule: Schedule, seed: int, device: torch.device, after_epoch: Callable[[int], None]
) -> History:
    """`after_epoch` gets the number of epochs done."""
    history, optimizers = History(device=str(device)), objective.optimizers()
    with task("Training", schedule.epochs * schedule.steps_per_epoch) as advance:
        for epoch in range(schedule.epochs):
            started, draws, unread = time.perf_counter(), Draws(seed, "epoch", epoch), []
            order = draws.permutation(schedule.num_nodes).to(device, non_blocking=True)
            with torch.no_grad():
                objective.before_epoch(epoch, order, draws)
            for step, nodes in enumerate(order.tensor_split(schedule.steps_per_epoch), len(history.losses)):
                unread.append(take_step(objective, optimizers, Batch(nodes, schedule.batch_size is None, step), seed))
                if len(unread) == _STEPS_UNREAD or (step + 1) % schedule.steps_per_epoch == 0:
                    history.add_losses(unread)
                    unread = []
                advance(1)
            with torch.no_grad():
                objective.after_epoch(epoch + 1)
            history.epoch_seconds.append(time.perf_counter() - started)
            after_epoch(epoch + 1)
    return history


def train_selecting(
    objective: Objective,
    schedule: Schedule,
    seed: int,
    device: torch.device,
    network: nn.Module,
    score: Callable[[], float] | None,
    every: int,
) -> tuple[History, int | None]:
    """`train`, with a score every so many epochs and at the last. Returns the best epoch, where `network` is left."""
    best_score, best_epoch, best_state = -math.inf, None, None

    def check(epoch: int) -> None:
        nonlocal best_score, best_epoch, best_state
        if score and (epoch % every == 0 or epoch == schedule.epochs) and (value := score()) > best_score:
            best_score, best_epoch, best_state = value, epoch, copy.deepcopy(network.state_dict())

    history = train(objective, schedule, seed, device, check)
    if best_state is not None:
        network.load_state_dict(best_state)
    return history, best_epoch


def take_step(objective: Objective, optimizers: list[torch.optim.Optimizer], batch: Batch, seed: int) -> Tensor:
    objective.train().zero_grad()
    with torch.no_grad():
        objective.before_step(batch.step, optimizers)
    with torch.enable_grad():
        loss = objective.loss(batch, Draws(seed, "step", batch.step))
        loss.backward()
    for optimizer in optimizers:
        optimizer.step()
    return loss.detach()
