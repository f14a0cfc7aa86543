"""Checked settings. The docstring under each is its one description, for `help()`, `--help` and the manual."""

import difflib
import inspect
import textwrap
from collections.abc import Mapping
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dglgcl._utils.errors import InputError

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0)]
BatchSize = Annotated[int, Field(ge=2)]


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.strip("[]()").rstrip(",").split(",")] if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
Counts = Annotated[tuple[int, ...], Listed]


def check_fanouts(fanouts: tuple[int, ...] | None, hops: int, named: str) -> None:
    if fanouts is not None and (len(fanouts) != hops or any(fanout < 1 and fanout != -1 for fanout in fanouts)):
        raise ValueError(f"fanouts={fanouts} needs {hops} counts, or -1 for all: one for each of {named}")


_S = TypeVar("_S", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def checked(cls: type[_S], values: Mapping[str, Any]) -> _S:
        """Values may be text, as they are on the command line."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as errors:
            raise InputError("; ".join(cls._explain(error) for error in errors.errors())) from None

    @classmethod
    def parameters(cls) -> list[tuple[Parameter, str]]:
        """Each setting as a keyword argument, with its description. The last class's own come first."""
        names = dict.fromkeys(name for base in cls.__mro__ for name in inspect.get_annotations(base))
        fields = {name: cls.model_fields[name] for name in names if name in cls.model_fields}
        types = get_type_hints(SimpleNamespace(__annotations__={name: one.annotation for name, one in fields.items()}))
        return [
            (
                Parameter(name, Parameter.KEYWORD_ONLY, default=one.default, annotation=types[name]),
                " ".join((one.description or "").split()),
            )
            for name, one in fields.items()
        ]

    @classmethod
    def _explain(cls, error: Mapping[str, Any]) -> str:
        if not error["loc"]:
            return str(error["ctx"]["error"])
        name = error["loc"][0]
        if error["type"] != "extra_forbidden":
            return f"{name}={error['input']!r} is not valid: {error['msg'][0].lower()}{error['msg'][1:]}"
        close = difflib.get_close_matches(name, cls.model_fields, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(cls.model_fields)}"
        return f"unknown setting {name!r}; {hint}"


def describe(parameters: list[tuple[Parameter, str]], width: int = 100) -> str:
    """As `help()` and the command line list them."""
    lines = (
        f"{one.name}: {about}" + f" Default: {one.default!r}." * (one.default is not None) for one, about in parameters
    )
    return "\n".join(textwrap.fill(line, width, initial_indent=4 * " ", subsequent_indent=8 * " ") for line in lines)


class TrainingSettings(Settings):
    """What the training loop reads. A default of None is chosen from the data."""

    epochs: Annotated[int, Field(ge=0)] | None = None
    """Passes over the nodes or graphs. By default, enough for `steps`. 0 gives the untrained model."""
    steps: Count = 200
    """The least number of steps, when `epochs` is not given."""
    batch_size: BatchSize | None = None
    """Seeds in a sampled step. By default graphs of up to 50,000 nodes train whole, and larger ones with 2,048."""
    full_graph: bool = False
    """Train on the whole graph, whatever its size."""
    seed: Seed = 0
    """Fixes all randomness."""
    lr: Positive = 0.0003
    """Adam's learning rate."""
    bfloat16: bool = True
    """Training's large products round their factors to bfloat16, where that is faster. False keeps float32."""
    select_every: Count | None = None
    """Epochs between validations, when validation labels pick the epoch. By default a tenth of the run."""

    @model_validator(mode="after")
    def _one_kind_of_batch(self) -> "TrainingSettings":
        if self.full_graph and self.batch_size:
            raise ValueError(f"full_graph=True and batch_size={self.batch_size} exclude each other")
        return self
