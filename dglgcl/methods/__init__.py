"""The methods, by the names that the command line and saved models use."""

from os import PathLike
from typing import Any

import torch

from ..devices import resolve_device
from ..errors import InputError
from ..storage import read_model
from .autogcl import AutoGCL
from .base import Method
from .ftgcl import FTGCL
from .sail import SAIL
from .structural import StructuralPretraining
from .sublime import SUBLIME

METHODS: dict[str, type[Method[Any]]] = {
    "sublime": SUBLIME,
    "ftgcl": FTGCL,
    "sail": SAIL,
    "autogcl": AutoGCL,
    "structural": StructuralPretraining,
}


def method_named(name: str) -> type[Method[Any]]:
    if name.lower() not in METHODS:
        raise InputError(f"unknown method {name!r}; this release has {', '.join(METHODS)}")
    return METHODS[name.lower()]


def load(path: str | PathLike[str], *, device: str | torch.device = "auto") -> Any:
    """Open what `save` wrote, or the model in a run's folder. It may have been trained on any device."""
    target, (description, tensors) = resolve_device(device), read_model(path)
    try:
        return method_named(description["method"]).restore(description, tensors, target)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the model at {path} cannot be opened: {error}") from error
