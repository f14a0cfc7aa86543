"""Training on a graph whose steps would read too much at random: a piece of it at a time, as in Cluster-GCN.

A piece is a random set of small parts, so it keeps most of its nodes' edges and still looks like the whole graph.
"""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from dglgcl._graph import is_unweighted
from dglgcl._inputs import Inputs
from dglgcl._utils.budget import release_pages
from dglgcl._utils.devices import CPU, stored_values
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl.objective import Batch, Objective, Schedule
from dglgcl_kernels import induced, partition, take_rows, unweighted

from .hooks import Hooks

_WHOLE_UP_TO, _BYTES_OF_A_PIECE = 10 * 2**30, 4 * 2**30  # Not the budget's, which must change no result.
_PARTS_OF_A_PIECE, _MOST_PARTS = 32, 2**15


def plan_pieces(model: Hooks[Any], inputs: Inputs, settings: Any, schedule: Schedule) -> tuple[int, int]:
    """How many pieces, and the bytes that the steps on one read at random."""
    if not schedule.epochs:
        return 1, 0
    graph = inputs.adjacency.pattern.indices.nbytes if inputs.adjacency else 0
    total = stored_values(inputs.features).nbytes + graph + model.bytes_read_in_steps(inputs, settings)
    if total <= _WHOLE_UP_TO or model.device != CPU or not model.trains_in_pieces(inputs, settings):
        return 1, total
    count = min(math.ceil(total / _BYTES_OF_A_PIECE), schedule.steps_for_all_nodes)
    return count, total // count


class InPieces(Objective):
    """Each piece gets a new objective on the same network, so what only training needs starts anew with it."""

    number: Tensor
    """Of the piece in use, counted over all epochs."""

    def __init__(self, model: Hooks[Any], inputs: Inputs, schedule: Schedule, count: int) -> None:
        super().__init__()
        self.settings, self._model, self._inputs = model.settings_, model, inputs
        self._schedule, self._count, self._num_parts = schedule, count, min(_PARTS_OF_A_PIECE * count, _MOST_PARTS)
        seed, graph = Draws(self.settings.seed, "parts").seed(), model.given_graph(inputs)
        with inputs.runtime.progress.task("Cutting the graph"):
            self._parts = partition(graph.pattern, self._num_parts, seed) if graph else None
        self.register_buffer("number", torch.tensor(-1))
        self.inner: Objective | None = None
        self._open(0)

    def _steps_of(self, piece: int) -> range:
        """Within an epoch."""
        return range(*(self._schedule.steps_for_all_nodes * end // self._count for end in (piece, piece + 1)))

    def _nodes_of(self, epoch: int, steps: range) -> Tensor:
        draws, size = Draws(self.settings.seed, "pieces", epoch), len(self._inputs)
        if self._parts is None:
            order = draws.permutation(size)
        else:
            order = draws.permutation(self._num_parts).short()[self._parts.int()].argsort(stable=True)
        start, stop = (size * end // self._schedule.steps_for_all_nodes for end in (steps.start, steps.stop))
        return order[start:stop].sort().values

    def _open(self, number: int) -> None:
        if number == self.number:
            return
        self.inner, (epoch, piece), whole = None, divmod(number, self._count), self._inputs
        release_pages()
        nodes, graph = self._nodes_of(epoch, steps := self._steps_of(piece)), self._model.given_graph(whole)
        edges = graph and induced(graph, nodes)
        edges = unweighted(edges.pattern) if edges and is_unweighted(edges) else edges
        inputs = replace(whole, adjacency=edges, features=take_rows(whole.features, nodes), ids=None)
        draws = Draws(self.settings.seed, "piece", number)
        with seeded_torch(draws.seed()):
            self.inner = self._model.new_objective(inputs, self._schedule)
        self._order = draws.permutation(len(nodes))
        self._batches = self._order.tensor_split(len(steps) * self._schedule.ranks)
        self.number.fill_(number)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        self._open(int(state_dict[f"{prefix}number"]))
        super()._load_from_state_dict(state_dict, prefix, *others)

    @property
    def _current(self) -> Objective:
        assert self.inner is not None
        return self.inner

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return self._current.optimizers()

    def before_step(self, step: int, optimizers: list[torch.optim.Optimizer]) -> None:
        epoch, within = divmod(step, self._schedule.steps_per_epoch)
        for piece in range(self._count):
            if within == self._steps_of(piece).start:
                self._open(number := epoch * self._count + piece)
                self.train()._current.before_epoch(epoch, self._order, Draws(self.settings.seed, "epoch", number))
                release_pages()
        self._current.before_step(step, optimizers)

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        within = batch.step % self._schedule.steps_per_epoch - self._steps_of(int(self.number) % self._count).start
        nodes = self._batches[within * self._schedule.ranks + batch.number % self._schedule.ranks]
        loss = self._current.loss(replace(batch, nodes=nodes, host_copy=None), draws)
        self.terms = self._current.terms
        return loss

    def after_step(self, steps: int) -> None:
        self._current.after_step(steps)

    def after_epoch(self, epochs: int) -> None:
        self._current.after_epoch(epochs)

    def finish(self) -> None:
        self._model.finish_pieces(self._inputs, self._current)
