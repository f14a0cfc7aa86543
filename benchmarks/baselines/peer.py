"""What the baselines share: the step, dense layers and the contrastive loss."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl.objective import Batch, Schedule

from .backends import Backend
from .csr import Csr, Features

Work = Callable[[], Any]


class Peer(nn.Module):
    """Its copies of our modules only hold the weights, and are never called."""

    graph: Csr
    features: Features

    def __init__(self, ours: Any, schedule: Schedule, backend: Backend) -> None:
        super().__init__()
        self.s, self.schedule, self.backend = ours.settings, schedule, backend
        self.device = next(ours.parameters()).device

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.s.lr, fused=True)

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def embed(self, graph: Csr, x: Features) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def output(self) -> Tensor:
        return self.embed(self.graph, self.features)

    def before_epoch(self, order: Tensor) -> None: ...

    def after_step(self, steps: int) -> None: ...

    def take_step(self, batch: Batch) -> None:
        self.optimizer.zero_grad()
        self.loss(batch).backward()
        self.optimizer.step()

    def epoch_parts(self, epoch: int) -> tuple[Work, list[Work]]:
        """What comes before the steps, and the steps, each of which `after_step` should follow."""
        order = torch.randperm(self.schedule.num_nodes).to(self.device)
        before = torch.no_grad()(partial(self.before_epoch, order))
        return before, [partial(self.take_step, batch) for batch in self.schedule.batches(epoch, order)]


def dense(layer: Any, x: Tensor) -> Tensor:
    return torch.addmm(layer.bias, x, layer.weight)


def project(head: Any, x: Tensor) -> Tensor:
    return dense(head.second, dense(head.first, x).relu_())


def batch_norm(norm: Any, x: Tensor) -> Tensor:
    mean, variance = (None, None) if norm.training else norm.moments
    return F.batch_norm(x, mean, variance, norm.scale, norm.shift, norm.training)


class _InverseNorms(torch.autograd.Function):
    """The gradient of torch's norm takes three passes over the rows, and this one."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        scales = torch.linalg.vector_norm(x, dim=1).clamp_(min=1e-10).reciprocal_()
        ctx.save_for_backward(x, scales)
        return scales

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        x, scales = ctx.saved_tensors
        return x * (-gradient * scales**3)[:, None]


def inverse_norms(x: Tensor) -> Tensor:
    """Scaling the scores with these takes fewer passes than `normalize` and its gradient."""
    return _InverseNorms.apply(x)


def contrast(a: Tensor, b: Tensor, s: Any) -> Tensor:
    """A block at a time, which stays in the cache. The gradient of `split` is one concatenation."""
    a, b = a * (inverse_norms(a) / s.temperature)[:, None], b * inverse_norms(b)[:, None]
    sizes = [len(part) for part in torch.arange(len(a)).tensor_split(-(-len(a) // (s.contrast_batch_size or len(a))))]
    blocks = ((left @ right.T).exp_() for left, right in zip(a.split(sizes), b.split(sizes), strict=True))
    sums = torch.cat([torch.stack([block.sum(1), block.sum(0)]) for block in blocks], 1)
    positive = torch.linalg.vecdot(a, b)
    return (sums - positive.exp()).log().mean() - positive.mean()
