"""Scoring embeddings: L2-regularised logistic or linear regression, fitted to convergence."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from dglgcl_kernels import gather, linear, product, rounding_factors, unit_rows

from .task import Score, Task

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
"""scikit-learn's C, for rows of length one."""
_RIDGE_INVERSE_PENALTIES = (0.001, 0.01, *INVERSE_PENALTIES, 1000.0)
_TOLERANCE, _ROUGH_TOLERANCE, _ROUGH_FROM = 1e-4, 1e-3, 5000  # With so many rows, the last steps move no score.
_MAX_ITERATIONS = 2000
_CACHED_VALUES = 2**21  # Rows that give their logits are still in the cache for their gradient.


class _PrincipalAxes:
    """Centred rows in the axes that they span, where their covariance is diagonal."""

    def __init__(self, x: Tensor) -> None:
        self._mean = x.mean(0)
        centred = x - self._mean
        variances, axes = torch.linalg.eigh(product(centred.T, centred).double() / len(x))
        spanned = variances > 1e-7 * variances[-1]
        self.variances, self._axes = variances[spanned].float()[:, None], axes[:, spanned].float()
        self.x = product(centred, self._axes)

    def for_given_rows(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        weight = self._axes @ weight
        return weight, bias - self._mean @ weight


class LogisticRegression:
    """Minimises mean cross-entropy + |W|^2 / (2 C n) by L-BFGS: over classes, or for each column of 0, 1 and NaN.

    It works in the principal axes of the data, each scaled by its curvature. The optimum is the same, and
    ill-conditioned embeddings take tens of iterations instead of thousands.
    """

    def __init__(self, x: Tensor, labels: Tensor, num_outputs: int) -> None:
        self._axes, self._labels = _PrincipalAxes(x), labels
        self._weight, self._bias = x.new_zeros(self._axes.x.shape[1], num_outputs), x.new_zeros(num_outputs)
        if labels.ndim == 1:
            shares = (labels.bincount(minlength=num_outputs) + 0.5) / len(x)
            self._bias, self._curvature = shares.log(), shares[None]
        else:
            counts = (~labels.isnan()).sum(0) + 1
            shares = (labels.nansum(0) + 0.5) / counts
            self._bias, self._curvature = shares.logit(), (shares * (1 - shares) * counts / len(x))[None]

    def _loss_and_errors(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The errors are the gradient of the summed loss. Subnormal ones would slow their product down."""
        if labels.ndim == 2:
            known, labels = ~labels.isnan(), labels.nan_to_num()
            losses = binary_cross_entropy_with_logits(logits, labels, reduction="none").mul_(known)
            return losses.sum(dtype=torch.float64), logits.clamp_(min=-60).sigmoid_().sub_(labels).mul_(known)
        logs, rows = logits.log_softmax(1), torch.arange(len(logits), device=logits.device)
        loss = -logs[rows, labels].sum(dtype=torch.float64)
        errors = logs.clamp_(min=-60).exp_()
        errors[rows, labels] -= 1
        return loss, errors

    def fit(self, inverse_penalty: float) -> tuple[Tensor, Tensor]:
        """The weights and the bias. Each fit starts from the last one's solution."""
        x = self._axes.x
        height = _CACHED_VALUES // max(1, x.shape[1]) + 1 if x.is_cpu else len(x)
        penalty = 1 / (inverse_penalty * len(x))
        scales = torch.cat([self._axes.variances * self._curvature + penalty, self._curvature]).rsqrt()
        point = (torch.cat([self._weight, self._bias[None]]) / scales).requires_grad_()

        @torch.no_grad()
        def objective() -> Tensor:
            self._weight, self._bias = (point * scales)[:-1], (point * scales)[-1]
            loss = x.new_zeros((), dtype=torch.float64)
            for_weight, for_bias = torch.zeros_like(self._weight), torch.zeros_like(self._bias)
            for rows, labels in zip(x.split(height), self._labels.split(height), strict=True):
                part, errors = self._loss_and_errors(linear(rows, self._weight, self._bias), labels)
                loss, for_bias = loss + part, for_bias + errors.sum(0)
                product(rows.T, errors, for_weight, add=True)
            point.grad = torch.cat([for_weight / len(x) + penalty * self._weight, for_bias[None] / len(x)]) * scales
            return loss / len(x) + penalty / 2 * self._weight.double().square().sum()

        with rounding_factors(rough := len(x) >= _ROUGH_FROM):
            torch.optim.LBFGS(
                [point],
                max_iter=_MAX_ITERATIONS,
                tolerance_grad=_ROUGH_TOLERANCE if rough else _TOLERANCE,
                history_size=20,
                line_search_fn="strong_wolfe",
            ).step(objective)
        self._weight, self._bias = (point.detach() * scales)[:-1], (point.detach() * scales)[-1]
        return self._axes.for_given_rows(self._weight, self._bias)


class Ridge:
    """Minimises the summed squared error + |W|^2 / C for each column, over the rows where that is not NaN."""

    def __init__(self, x: Tensor, targets: Tensor) -> None:
        self._parts = []
        for columns in targets.split(1, 1) if targets.isnan().any() else [targets]:
            known = ~columns[:, 0].isnan()
            axes, mean = _PrincipalAxes(x[known]), columns[known].mean(0)
            self._parts.append((axes, axes.x.T @ (columns[known] - mean), len(axes.x) * axes.variances, mean))
            del axes.x

    def fit(self, inverse_penalty: float) -> tuple[Tensor, Tensor]:
        fits = [
            axes.for_given_rows(products / (squares + 1 / inverse_penalty), mean)
            for axes, products, squares, mean in self._parts
        ]
        return torch.cat([weight for weight, _ in fits], 1), torch.cat([bias for _, bias in fits])


def probe_outputs(weight: Tensor, bias: Tensor, embeddings: Tensor, rows: Tensor | None = None) -> Tensor:
    rows = torch.arange(len(embeddings)) if rows is None else rows
    return torch.cat(
        [linear(unit_rows(gather(embeddings, some.to(embeddings.device))), weight, bias) for some in rows.split(2**14)]
    )


@dataclass(frozen=True)
class Probe:
    weight: Tensor
    bias: Tensor
    score: Score

    def outputs(self, embeddings: Tensor) -> Tensor:
        """For `Task.predictions`."""
        return probe_outputs(self.weight, self.bias, embeddings)


def fit_probe(embeddings: Tensor, task: Task) -> Probe:
    """Rows are scaled to length one, and validation labels pick the penalty."""
    train, is_ridge = task.split.train, task.kind == "regression"
    data = unit_rows(embeddings[train]), task.targets(train).to(embeddings.device)
    model = Ridge(*data) if is_ridge else LogisticRegression(*data, task.num_outputs)
    del data
    fits = map(model.fit, _RIDGE_INVERSE_PENALTIES if is_ridge else INVERSE_PENALTIES)
    probes = (Probe(*fit, task.score(partial(probe_outputs, *fit, embeddings))) for fit in fits)
    return max(probes, key=lambda probe: probe.score.merit)


def probe_score(embeddings: Tensor, task: Task) -> Score:
    return fit_probe(embeddings, task).score
