"""A probe that predicts: calibrated, and smoothed over the graph where validation says that helps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from dglgcl._graph import mean_operator, with_loops
from dglgcl_kernels import SparseMatrix, spmm

from .answers import Answers
from .probe import Probe, probe_outputs
from .task import Task

_MOST_HOPS, _FROM_NEIGHBOURS = 6, 0.6
USUAL_HOPS = 2
_LEAST_GAIN = 0.001  # Of the score.
_SHARPNESSES = 2 ** torch.linspace(-2, 5, 29, dtype=torch.float32)


def _sharpness(outputs: Tensor, task: Task) -> float:
    """The penalty that gives the best accuracy leaves the probabilities too flat. A few rows cannot prove certainty."""
    truth = task.targets(task.split.valid)
    if task.kind != "classes":
        return 1
    doubt = 1 / (len(truth) + 2)
    losses = [torch.nn.functional.cross_entropy(outputs * one, truth, label_smoothing=doubt) for one in _SHARPNESSES]
    return float(_SHARPNESSES[torch.stack(losses).argmin()])


def _smoothed(start: Tensor, graph: SparseMatrix, rows: Tensor, known: Tensor) -> Iterator[Tensor]:
    """After 0, 1, 2 and more hops. The `known` values of some rows are put back before each."""
    means, now = mean_operator(with_loops(graph)), start
    while True:
        yield now
        now = now.index_put((rows,), known.where(~known.isnan(), now[rows]))
        now = spmm(means, now).lerp_(start, 1 - _FROM_NEIGHBOURS)


@dataclass(frozen=True)
class Predictor:
    weight: Tensor
    bias: Tensor
    rows: Tensor
    labels: Tensor
    """Of the training rows."""
    answers: Answers
    hops: tuple[int, int]
    """Of smoothing: on the run's own graph, where the training labels join in, and on new data."""

    @staticmethod
    def of(
        probe: Probe, embeddings: Tensor, task: Task, names: tuple[str, ...] | None, graph: SparseMatrix | None
    ) -> "Predictor":
        train, valid, _ = task.split
        sharpness = _sharpness(probe.outputs(embeddings[valid]).cpu(), task)
        parts = probe.weight.cpu() * sharpness, probe.bias.cpu() * sharpness, train, task.labels[train]
        plain = Predictor(*parts, Answers.of(task, names, probe.score), (0, 0))
        if graph is None:
            return plain
        start, graph = plain.predictions(embeddings.cpu()), graph.to("cpu")
        own, new = (plain._best_hops(plain._smoothing(start, graph, is_own), task) for is_own in (True, False))
        return Predictor(*parts, plain.answers, (own, new))

    def _best_hops(self, candidates: Iterator[Tensor], task: Task) -> int:
        merits: list[float] = []
        for predictions in islice(candidates, _MOST_HOPS + 1):
            if task.kind == "regression":
                outputs = (predictions - task.unit[0]) / task.unit[1]
            else:
                outputs = predictions.logit(1e-7)
            merit = task.score(outputs.__getitem__).merit
            if merits and merit <= merits[-1] + _LEAST_GAIN * abs(merits[-1]):
                break
            merits.append(merit)
        return len(merits) - 1

    def _smoothing(self, start: Tensor, graph: SparseMatrix, is_own: bool) -> Iterator[Tensor]:
        rows, known = (self.rows, self.labels) if is_own else (self.rows[:0], self.labels[:0])
        if self.answers.kind == "classes":
            known = torch.zeros(len(rows), start.shape[1], dtype=torch.float32).scatter_(1, known[:, None], 1)
        return _smoothed(start, graph, rows, known)

    def predictions(
        self, embeddings: Tensor, graph: SparseMatrix | None = None, hops: int = 0, is_own: bool = False
    ) -> Tensor:
        """Probabilities, or values in the targets' unit."""
        start = self.answers.predictions(probe_outputs(self.weight, self.bias, embeddings))
        return start if graph is None else next(islice(self._smoothing(start, graph, is_own), hops, None))
