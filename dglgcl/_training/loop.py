"""The one training loop. It owns batches, seeds, progress, checkpoints and ranks."""

import copy
import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._utils.budget import release_pages
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl._utils.ranks import Ranks
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl.objective import Batch, Objective, Schedule
from dglgcl_kernels import rounding_factors, sent

from .callbacks import Callback, Step
from .checkpoints import Checkpoints
from .signals import HeldSignals

_STEPS_UNREAD = 200  # Reading a loss makes the host wait for a GPU.


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    """One for each step."""
    epoch_seconds: list[float] = field(default_factory=list)
    device: str = "cpu"
    searches: list[str] = field(default_factory=list)
    """What did the global neighbour searches."""
    resumed_from_step: int | None = None
    ranks: int = 1
    is_warm: bool = False
    """Whether it started from an earlier model."""
    stopped_early: bool = False
    """Whether a callback stopped it."""


@dataclass
class Selection:
    """Scores the network every so many epochs and at the last, and remembers its best state."""

    network: nn.Module
    score: Callable[[], float]
    every: int
    best: dict[str, Any] | None = None
    labels: Tensor | None = None
    """Those that the score read, and -1 for the other rows."""

    def mark(self, labels: Tensor, rows: Tensor) -> None:
        self.labels = torch.full_like(labels, -1, dtype=torch.int32) if self.labels is None else self.labels
        self.labels[rows] = labels[rows].int()

    def consider(self, epoch: int, last: bool, ranks: Ranks) -> None:
        if last or epoch % self.every == 0:
            value = ranks.value_from(0, float(self.score()))
            if value > (self.best["score"] if self.best else -math.inf):
                self.best = {"score": value, "epoch": epoch, "state": copy.deepcopy(self.network.state_dict())}

    def restore_best(self) -> int | None:
        """Returns its epoch."""
        if self.best is None:
            return None
        self.network.load_state_dict(self.best["state"])
        return self.best["epoch"]


def take_step(
    objective: Objective, optimizers: list[torch.optim.Optimizer], batch: Batch, seed: int, ranks: Ranks = PLAIN.ranks
) -> Tensor:
    objective.train().zero_grad()
    with torch.no_grad():
        objective.before_step(batch.step, optimizers)
    # A method of a user's may draw from torch's generator, as `nn.Dropout` does.
    seeded = seeded_torch(Draws(seed, "torch", batch.number).seed())
    with torch.enable_grad(), seeded, rounding_factors(objective.settings.bfloat16):
        loss = objective.loss(batch, Draws(seed, "step", batch.number))
        loss.backward()
    mean_loss = ranks.average_gradients(objective, loss.detach())
    for optimizer in optimizers:
        optimizer.step()
    return mean_loss


class Training:
    """A state is saved between steps. An epoch's own updates go with its first and its last step."""

    def __init__(
        self,
        objective: Objective,
        schedule: Schedule,
        device: torch.device,
        runtime: Runtime,
        selection: Selection | None = None,
        checkpoints: Checkpoints | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.callbacks = callbacks
        self.objective, self.schedule, self.device = objective, schedule, device
        self.selection, self.checkpoints, self.seed = selection, checkpoints, objective.settings.seed
        self.optimizers, self.history = objective.optimizers(), History()
        self.ranks, self.progress = runtime.ranks, runtime.progress
        self._unread: list[Tensor] = []
        self._seconds, self._signals = 0.0, HeldSignals()

    @property
    def step(self) -> int:
        return len(self.history.losses) + len(self._unread)

    def state(self) -> dict[str, Any]:
        return {
            "objective": self.objective.state_dict(),
            "optimizers": [list(optimizer.state_dict()["state"].items()) for optimizer in self.optimizers],
            "history": dataclasses.asdict(self.history),
            "seconds": self._seconds,
            "best": self.selection and self.selection.best,
            "selected_on": self.selection and self.selection.labels,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["objective"])
        for optimizer, moments in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(moments)})
        self.history, self._seconds = History(**state["history"]), state["seconds"]
        self.history.resumed_from_step = self.step
        if self.selection:
            self.selection.best, self.selection.labels = state["best"], state.get("selected_on")
        self.progress.notice(f"Resuming from step {self.step:,} of {self.schedule.steps:,}")

    def run(self) -> History:
        self.history.device, self.history.ranks = str(self.device), self.schedule.ranks
        try:
            with self.progress.task("Training", self.schedule.steps, self.step) as advance:
                for epoch in range(self.step // self.schedule.steps_per_epoch, self.schedule.epochs):
                    if self.history.stopped_early:
                        break
                    self._run_epoch(epoch, advance)
        except BaseException:
            self._signals.release()
            raise
        finally:
            for callback in self.callbacks:
                getattr(callback, "close", lambda: None)()
        self._signals.release(self._signals.received)
        self._check_finite()
        return self.history

    def _run_epoch(self, epoch: int, advance: Callable[[float], None]) -> None:
        started, draws = time.perf_counter() - self._seconds, Draws(self.seed, "epoch", epoch)
        order = sent(drawn := draws.permutation(self.schedule.num_nodes), self.device)
        twins = zip(*(self.schedule.batches(epoch, one, self.ranks.rank) for one in (order, drawn)), strict=True)
        batches = [dataclasses.replace(batch, host_copy=twin.nodes) for batch, twin in twins]
        if self.step == batches[0].step:
            with torch.no_grad():
                self.objective.before_epoch(epoch, order, draws)
        release_pages()
        for batch in batches[self.step - batches[0].step :]:
            if self.checkpoints:  # Until the first step there is nothing to save.
                self._signals.hold()
            self._unread.append(take_step(self.objective, self.optimizers, batch, self.seed, self.ranks))
            with torch.no_grad():
                self.objective.after_step(batch.step + 1)
            if self._unread[0].is_cpu or len(self._unread) == _STEPS_UNREAD or batch is batches[-1]:
                self._read_losses()
            self._seconds = time.perf_counter() - started
            if self.callbacks:
                self._call_back(epoch + 1, batch is batches[-1])
            if batch is batches[-1] or self.history.stopped_early:
                self._end_epoch(epoch + 1, started)
            advance(1)
            self._save_if_due()
            if self.history.stopped_early:
                return

    @property
    def _is_over(self) -> bool:
        return self.history.stopped_early or self.step == self.schedule.steps

    def _call_back(self, epoch: int, ends_epoch: bool) -> None:
        self._read_losses()
        terms, losses = {name: float(term) for name, term in self.objective.terms.items()}, self.history.losses
        step = Step(self.step, self.schedule.steps, epoch, ends_epoch, losses[-1], terms, losses)
        answers = [callback(step) for callback in self.callbacks if self.ranks.leads]
        # A callback that returns a count or a file, as `write` does, has not asked to stop.
        asked = any(answer for answer in answers if "bool" in str(getattr(answer, "dtype", type(answer))))
        self.history.stopped_early = self.ranks.value_from(0, asked) and self.step < self.schedule.steps

    def _end_epoch(self, epochs: int, started: float) -> None:
        with torch.no_grad():
            self.objective.after_epoch(epochs)
        self.history.epoch_seconds.append(time.perf_counter() - started)
        self._seconds = 0.0
        if self.selection:
            self.selection.consider(epochs, self._is_over, self.ranks)

    def _read_losses(self) -> None:
        losses, self._unread = torch.stack(self._unread).tolist() if self._unread else [], []
        for loss in losses:
            self.history.losses.append(loss)
            if not math.isfinite(loss):
                self._diverged(f"the loss is {loss}")

    def _check_finite(self) -> None:
        """A finite loss can have a gradient that is not."""
        self._read_losses()
        if not all(parameter.isfinite().all() for parameter in self.objective.parameters()):
            self._diverged("a weight is no longer finite")

    def _diverged(self, cause: str) -> None:
        kept = self.checkpoints and self.checkpoints.files()
        last_good = f"; the last good checkpoint is {kept[0]}" if kept else ""
        raise InputError(f"{cause} at step {self.step}; lower lr or rescale the features{last_good}")

    def _save_if_due(self) -> None:
        if not self.checkpoints:
            return
        due, stop = self.ranks.highest(self.ranks.leads and self.checkpoints.is_due(), self._signals.received)
        if due or stop or self._is_over:
            self._check_finite()
            if self.ranks.leads:
                with self.progress.task("Saving a checkpoint"):  # torchrun kills a rank 30 s after SIGTERM.
                    self.checkpoints.save(self.step, self.state(), outlive_a_kill=bool(stop) and self.ranks.count > 1)
        if stop:
            self.progress.notice(f"Saved step {self.step:,} of {self.schedule.steps:,} in {self.checkpoints.folder}")
            self.ranks.wait_for_all()  # torchrun ends the rank that writes as soon as another exits.
            self._signals.release(stop)
