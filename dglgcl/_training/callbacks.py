"""Watching training as it runs, and stopping it."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from dglgcl._utils.errors import InputError


@dataclass(frozen=True)
class Step:
    """What a callback gets after each step. If it returns True, training stops and the model is kept."""

    step: int
    """From 1 to `steps`."""
    steps: int
    epoch: int
    """From 1."""
    ends_epoch: bool
    loss: float
    terms: dict[str, float]
    """The loss's terms by name, each with its weight."""
    losses: Sequence[float]
    """Of every step so far, also those before a resume."""


Callback = Callable[[Step], Any]


@dataclass(frozen=True)
class EarlyStopping:
    """Stops unless the mean loss of `patience` steps is below that of those before, by the share `min_gain`."""

    patience: int = 10
    min_gain: float = 0.001

    def __post_init__(self) -> None:
        if not isinstance(self.patience, int) or self.patience < 1 or not 0 <= self.min_gain < math.inf:
            raise InputError(f"early stopping needs a patience of 1 or more steps and a min_gain from 0, not {self}")

    def __call__(self, step: Step) -> bool:
        if step.step < 2 * self.patience or step.step % self.patience:
            return False
        recent = step.losses[-2 * self.patience :]
        before, now = statistics.fmean(recent[: self.patience]), statistics.fmean(recent[self.patience :])
        return now >= before - self.min_gain * abs(before)


class TensorBoard:
    """Logs the loss and its terms to a folder, for `tensorboard --logdir FOLDER`."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise InputError("logging to TensorBoard needs an extra: pip install 'dglgcl[tensorboard]'") from error
        self._open: Callable[..., Any] = lambda step: SummaryWriter(str(folder), purge_step=step)
        self._writer: Any = None

    def __call__(self, step: Step) -> None:
        self._writer = self._writer or self._open(step.step)  # After a resume, it hides the steps that were lost.
        for name, value in {"loss": step.loss, **{f"loss/{name}": term for name, term in step.terms.items()}}.items():
            self._writer.add_scalar(name, value, step.step)

    def close(self) -> None:
        """Training calls this on any callback that has it, however it ends."""
        if self._writer:
            self._writer.close()
        self._writer = None
