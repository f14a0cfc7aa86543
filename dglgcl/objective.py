"""What a method gives the training loop, and what it gets from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl.settings import TrainingSettings
from dglgcl_kernels import count_blocks

FULL_GRAPH_UP_TO = 50_000
DEFAULT_BATCH_SIZE = 2048


@dataclass(frozen=True)
class Batch:
    nodes: Tensor
    """In random order."""
    full_graph: bool
    step: int = 0
    number: int = 0
    """Counts the batches of all ranks. With one rank it is the step."""
    host_copy: Tensor | None = None

    @property
    def on_host(self) -> Tensor:
        """`nodes`, with no wait for a GPU."""
        return self.nodes.cpu() if self.host_copy is None else self.host_copy

    @property
    def seeds(self) -> Tensor | None:
        """What a sampler grows from. With None it gives the whole graph, in the order of its ids."""
        return None if self.full_graph else self.nodes


@dataclass(frozen=True)
class Schedule:
    """In a step, each rank takes a batch of its own."""

    num_nodes: int
    epochs: int
    batch_size: int | None
    """None trains on the full graph."""
    ranks: int = 1
    most_steps: int | None = None
    """Of an epoch, which then visits only some of the nodes."""

    @staticmethod
    def of(settings: TrainingSettings, num_nodes: int, ranks: int = 1) -> "Schedule":
        sampled = num_nodes > FULL_GRAPH_UP_TO and not settings.full_graph
        batch_size = settings.batch_size or (DEFAULT_BATCH_SIZE if sampled else None)
        steps = Schedule(num_nodes, 1, batch_size, ranks).steps_per_epoch
        if batch_size and ranks > 1 and num_nodes < 2 * steps * ranks:
            raise InputError(f"{num_nodes} rows are too few for {ranks} ranks with batch_size={batch_size}")
        epochs = math.ceil(settings.steps / steps) if settings.epochs is None else settings.epochs
        return Schedule(num_nodes, epochs, batch_size, ranks)

    @property
    def steps_for_all_nodes(self) -> int:
        return math.ceil(count_blocks(self.num_nodes, self.batch_size) / self.ranks)

    @property
    def steps_per_epoch(self) -> int:
        return min(self.steps_for_all_nodes, self.most_steps or self.steps_for_all_nodes)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def batches(self, epoch: int, order: Tensor, rank: int = 0) -> list[Batch]:
        whole, first = self.batch_size is None, epoch * self.steps_per_epoch
        parts = [order] if whole else order.tensor_split(self.steps_for_all_nodes * self.ranks)[rank :: self.ranks]
        parts = parts[: self.steps_per_epoch]
        return [Batch(nodes, whole, step, step * self.ranks + rank) for step, nodes in enumerate(parts, first)]


class Objective(nn.Module, ABC):
    """A method during training. All that changes from step to step belongs in its `state_dict`."""

    settings: Any
    terms: Mapping[str, Tensor] = MappingProxyType({})
    """Those of the last loss, for callbacks."""

    @abstractmethod
    def loss(self, batch: Batch, draws: Draws) -> Tensor: ...

    def total(self, **terms: Tensor) -> Tensor:
        """The sum of a loss's terms. Callbacks get each by its name."""
        self.terms = {name: term.detach() for name, term in terms.items()}
        return reduce(add, terms.values())

    def optimizers(self) -> list[torch.optim.Optimizer]:
        learned, decay = [p for p in self.parameters() if p.requires_grad], getattr(self.settings, "weight_decay", 0)
        return [torch.optim.Adam(learned, self.settings.lr, weight_decay=decay, fused=True)]

    def before_epoch(self, epoch: int, order: Tensor, draws: Draws) -> None:
        """Preparation, without gradient. The epoch will visit the nodes in `order`."""

    def before_step(self, step: int, optimizers: list[torch.optim.Optimizer]) -> None:
        """Updates outside the optimiser, without gradient."""

    def after_step(self, steps: int) -> None:
        """Updates outside the optimiser, without gradient. So many steps are done."""

    def after_epoch(self, epochs: int) -> None:
        """Updates outside the optimiser, without gradient. So many epochs are done."""

    def finish(self) -> None:
        """Make the network ready for use, as training has it now. Training may go on afterwards."""
