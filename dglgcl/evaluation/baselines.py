"""What a trained model has to beat."""

import torch
from torch import Tensor

from dglgcl._inputs import Inputs, Scaler
from dglgcl.methods.base import encode, fitted_copy
from dglgcl.methods.propagation import Propagation
from dglgcl_kernels import Matrix


def raw_feature_embeddings(features: Matrix) -> Tensor:
    """Standardised. A constant column lets their magnitude survive the probe's scaling of rows."""
    scaler = Scaler("standard", features.shape[1])
    scaler.fit(features, may_be_constant=True)
    return torch.nn.functional.pad(scaler(features), (0, 1), value=2)


def training_free_embeddings(inputs: Inputs, seed: int = 0) -> Tensor:
    """`Propagation` with its defaults, on the device of the inputs."""
    return encode(fitted_copy(Propagation(device=inputs.features.device, seed=seed), inputs), inputs)
