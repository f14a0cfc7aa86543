"""A method's constructor arguments: checking them, and showing them to `inspect`, `help()` and type checkers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

import torch

from dglgcl.settings import Settings, TrainingSettings

_P = ParamSpec("_P")
_DISPLACES = {
    "steps": ("epochs",),
    "batch_size": ("full_graph",),
    "full_graph": ("batch_size",),
    "num_layers": ("fanouts",),
}


class Options(Settings, arbitrary_types_allowed=True):
    """The arguments that are not saved with a model's settings."""

    preset: str | None = None
    """Named settings. Those that you give win over them."""
    device: str | torch.device = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`. `auto` takes a GPU when there is a usable one."""


class WithSampler(Options):
    sampler: Any = None
    """A DGL `BlockSampler` to use in place of ours and its `fanouts`."""


def keywords_from(fields: Callable[_P, Any]) -> Callable[[Any], Callable[Concatenate[Any, _P], None]]:
    """Tells editors and type checkers that a constructor's keywords are the fields of this class."""

    def declare(constructor: Any) -> Any:
        constructor.fields = fields
        return constructor

    return declare


@dataclass(frozen=True)
class Arguments:
    given: dict[str, Any]
    """As the user passed them."""
    preset: str | None
    device: torch.device
    parts: dict[str, Any]
    """The user's own encoder and sampler."""
    settings: TrainingSettings


def over_preset(preset: Mapping[str, Any], named: Mapping[str, Any], displaces: Mapping[str, Any]) -> dict[str, Any]:
    """A named setting wins over the preset's value for it, and over those that it would contradict."""
    displaced = {other for name in named for other in {**_DISPLACES, **displaces}.get(name, ())}
    return {name: value for name, value in preset.items() if name not in displaced} | dict(named)
