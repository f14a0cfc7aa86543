"""The methods, by the names that the command line and saved models use."""

from os import PathLike

from ..errors import InputError
from ..storage import read_model
from .sublime import SUBLIME

METHODS = {method.name: method for method in (SUBLIME,)}


def method_named(name: str) -> type[SUBLIME]:
    if name.lower() not in METHODS:
        raise InputError(f"unknown method {name!r}; this release has {', '.join(METHODS)}")
    return METHODS[name.lower()]


def load(path: str | PathLike[str]) -> SUBLIME:
    """Open what `save` wrote, or the model in a run's folder."""
    description, tensors = read_model(path)
    try:
        return method_named(description["method"]).restore(description, tensors)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the model at {path} cannot be opened: {error}") from error
