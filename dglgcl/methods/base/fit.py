"""All that a fit produces, as one record. A model is given a new one only when a fit has succeeded."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from torch import Tensor

from dglgcl._inputs import Names, TableEncoder, TypeSchema
from dglgcl._training import History, Selection
from dglgcl._utils.errors import NotFittedError

from .arguments import Arguments
from .network import Network

_T = TypeVar("_T")


@dataclass
class Fit:
    arguments: Arguments
    settings_: Any
    num_features_: int
    feature_names_: Names | None
    structural_features_: bool
    history_: History
    selected_epoch_: int | None = None
    selected_on_: Tensor | None = None
    columns_: TableEncoder | None = None
    types_: TypeSchema | None = None
    warm_from: str | None = None
    """A digest of the weights that a warm start began with."""
    network_: Network = field(init=False)
    selection: Selection | None = None
    """Only while training runs."""
    table: Any = None
    """The features of a fit without a graph, for `transform`. They are not saved."""
    leftovers: dict[Any, Any] | None = None
    """What `fit` computed that `embed` would compute again. The first `embed` takes it."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"leftovers": None}


class Learned(Generic[_T]):
    """An attribute of a model that reads the field of that name in its `Fit`."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> _T:
        return self if model is None else getattr(fit_of(model), self.name)  # type: ignore[return-value]


def fit_of(model: Any) -> Fit:
    if model._fit is None:
        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
    return model._fit
