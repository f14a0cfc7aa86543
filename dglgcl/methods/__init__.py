"""The methods, by the names that the command line and saved models use."""

from os import PathLike
from typing import Any, TypeVar

import torch
from torch import nn

from ..devices import resolve_device
from ..errors import InputError
from ..formats import upgraded_model
from ..storage import read_model
from .autogcl import AutoGCL
from .base import Method as Method
from .ftgcl import FTGCL
from .network import Network as Network
from .propagation import Propagation
from .sail import SAIL
from .structural import StructuralPretraining
from .sublime import SUBLIME

_M = TypeVar("_M", bound=type[Method[Any]])
METHODS: dict[str, type[Method[Any]]] = {
    method.name: method for method in (SUBLIME, FTGCL, SAIL, AutoGCL, StructuralPretraining, Propagation)
}


def register(method: _M) -> _M:
    """Let `load` and the command line know a method of your own, by its `name`."""
    METHODS[method.name] = method
    return method


def method_named(name: str) -> type[Method[Any]]:
    if name.lower() not in METHODS:
        raise InputError(f"unknown method {name!r}; this release has {', '.join(METHODS)}")
    return METHODS[name.lower()]


def load(path: str | PathLike[str], *, device: str | torch.device = "auto", encoder: nn.Module | None = None) -> Any:
    """Open what `save` wrote, or the model in a run's folder. It may have been trained on any device.

    A file holds no code, so a model that was trained with your own encoder needs one of the same shape.
    """
    target, (description, tensors) = resolve_device(device), read_model(path)
    try:
        return method_named(description["method"]).restore(upgraded_model(description), tensors, target, encoder)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the model at {path} cannot be opened: {error}") from error
