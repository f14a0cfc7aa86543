"""The methods, by the names that the command line and saved models use."""

from os import PathLike
from typing import Any, TypeVar

import torch
from torch import nn

from dglgcl._inputs import Inputs
from dglgcl._utils.devices import resolve_device
from dglgcl._utils.errors import InputError

from .autogcl import AutoGCL
from .base import Hooks, Method, Network, read_model, restore_model
from .ftgcl import FTGCL
from .pretraining import StructuralPretraining
from .propagation import Propagation
from .sail import SAIL
from .sublime import SUBLIME

__all__ = ["METHODS", "Hooks", "Inputs", "Method", "Network", "load", "method_named", "register"]

_M = TypeVar("_M", bound=type[Method[Any]])
METHODS: dict[str, type[Method[Any]]] = {
    method.name: method for method in (SUBLIME, FTGCL, SAIL, AutoGCL, StructuralPretraining, Propagation)
}


def register(method: _M) -> _M:
    """Let `load` and the command line know a method of your own, by its `name`."""
    if (taken := METHODS.get(method.name.lower())) and taken.__module__.startswith(f"{__name__}."):
        raise InputError(f"{taken.title} has the name {taken.name!r}; give {method.__name__} a `name` of its own")
    METHODS[method.name.lower()] = method
    return method


def method_named(name: str) -> type[Method[Any]]:
    if name.lower() not in METHODS:
        raise InputError(
            f"unknown method {name!r}; there are {', '.join(METHODS)}, and any that your program registers"
        )
    return METHODS[name.lower()]


def load(path: str | PathLike[str], *, device: str | torch.device = "auto", encoder: nn.Module | None = None) -> Any:
    """Open what `save` wrote, or the model in a run's folder. It may have been trained on any device.

    A file holds no code, so a model that was trained with your own encoder needs one of the same shape.
    """
    target, (description, tensors) = resolve_device(device), read_model(path)
    if "answers" in description:
        raise InputError(f"{path} holds a fine-tuned network or a probe; dglgcl.finetuning.load_tuned opens the first")
    try:
        return restore_model(method_named(description["method"]), description, tensors, target, encoder)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the model at {path} cannot be opened: {error}") from error
