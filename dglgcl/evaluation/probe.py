"""Scoring embeddings: L2-regularised logistic regression, fitted to convergence."""

import torch
from torch import Tensor

from dglgcl_kernels import unit_rows

from .metrics import Score, Task

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
"""scikit-learn's C, for rows of length one."""
_GRADIENT_TOLERANCE = 1e-4
_MAX_ITERATIONS = 2000


class LogisticRegression:
    """Minimises mean cross-entropy + |W|^2 / (2 C n) by L-BFGS.

    It works in the principal axes of the data, each scaled by its curvature. The optimum is the same, and
    ill-conditioned embeddings take tens of iterations instead of thousands.
    """

    def __init__(self, x: Tensor, labels: Tensor, num_classes: int) -> None:
        self._mean, self._labels = x.mean(0), labels
        centred = x - self._mean
        variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(x))
        spanned = variances > 1e-7 * variances[-1]
        self._variances, self._axes = variances[spanned].float()[:, None], axes[:, spanned].float()
        self._x = centred @ self._axes
        self._weight, self._bias = x.new_zeros(self._x.shape[1], num_classes), x.new_zeros(num_classes)

    def fit(self, inverse_penalty: float) -> tuple[Tensor, Tensor]:
        """The weights and the bias. Each fit starts from the last one's solution."""
        x, (size, classes) = self._x, (len(self._x), len(self._bias))
        penalty, rows = 1 / (inverse_penalty * size), torch.arange(size, device=x.device)
        scales = torch.cat([self._variances / classes + penalty, x.new_full((1, 1), 1 / classes)]).rsqrt()
        point = (torch.cat([self._weight, self._bias[None]]) / scales).requires_grad_()

        @torch.no_grad()
        def objective() -> Tensor:
            self._weight, self._bias = (point * scales)[:-1], (point * scales)[-1]
            logs = torch.addmm(self._bias, x, self._weight).log_softmax(1)
            loss = -logs[rows, self._labels].mean(dtype=torch.float64)
            errors = logs.clamp_(min=-60).exp_()  # Subnormal numbers would slow the product down.
            errors[rows, self._labels] -= 1
            point.grad = torch.cat([x.T @ errors / size + penalty * self._weight, errors.mean(0)[None]]) * scales
            return loss + penalty / 2 * self._weight.double().square().sum()

        torch.optim.LBFGS(
            [point],
            max_iter=_MAX_ITERATIONS,
            tolerance_grad=_GRADIENT_TOLERANCE,
            history_size=20,
            line_search_fn="strong_wolfe",
        ).step(objective)
        objective()
        weight = self._axes @ self._weight
        return weight, self._bias - self._mean @ weight


def probe_score(embeddings: Tensor, task: Task) -> Score:
    """Rows are scaled to length one, and validation labels pick the penalty."""
    train = task.split.train
    regression = LogisticRegression(
        unit_rows(embeddings[train]), task.labels[train].to(embeddings.device), task.num_classes
    )

    def scored(weight: Tensor, bias: Tensor) -> Score:
        def predict(nodes: Tensor) -> Tensor:
            return torch.cat([torch.addmm(bias, unit_rows(embeddings[some]), weight) for some in nodes.split(2**14)])

        return task.score(predict)

    scores = [scored(*regression.fit(strength)) for strength in INVERSE_PENALTIES]
    return max(scores, key=lambda score: score.valid)
