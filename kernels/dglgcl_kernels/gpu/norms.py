"""Batch normalisation, from torch's reductions."""

import torch
from torch import Tensor


def batch_norm(
    x: Tensor, bias: Tensor, scale: Tensor, shift: Tensor, relu: bool, epsilon: float, moments: Tensor, out: Tensor
) -> None:
    v = x.add_(bias).relu_() if relu else x.add_(bias)
    variances, means = torch.var_mean(v if len(v) else bias[None] * 0, 0, correction=0)
    moments.copy_(torch.stack([means, variances]))
    torch.addcmul(shift, v - means, scale * (variances + epsilon).rsqrt(), out=out)


def batch_norm_gradient(
    v: Tensor,
    scale: Tensor,
    moments: Tensor,
    relu: bool,
    epsilon: float,
    gradient: Tensor,
    for_x: Tensor,
    for_vectors: Tensor,
) -> None:
    inverse = (moments[1] + epsilon).rsqrt()
    standard = (v - moments[0]).mul_(inverse)
    for_scale, for_shift = torch.linalg.vecdot(gradient, standard, dim=0), gradient.sum(0)
    torch.addcmul(gradient, standard, for_scale / -len(v), out=for_x).sub_(for_shift / len(v)).mul_(scale * inverse)
    if relu:
        for_x.mul_(v > 0)
    for_vectors.copy_(torch.stack([for_x.sum(0), for_scale, for_shift]))
