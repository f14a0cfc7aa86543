"""What a user can say about a file whose form is not plain from its content."""

import codecs
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from dglgcl._utils.errors import InputError
from dglgcl.settings import Listed, Settings

ROLES = ("features", "labels", "split")
_SYMBOLS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
_Symbol = BeforeValidator(lambda value: _SYMBOLS.get(value, value))
_Column = Annotated[str, BeforeValidator(str)] | None
"""A name, a number from 1, or `none`."""


class ReadOptions(Settings):
    role: str = Field("", exclude=True)
    """Empty for DATA itself."""
    node_types: tuple[str, ...] = Field((), exclude=True)
    """Those of the graph that this file's rows are joined to."""
    is_shared: bool = Field(False, exclude=True)
    """By several files, so that a column which they name may be another's."""
    kind: Literal["edges", "features", "adjacency"] | None = None
    separator: Annotated[str, Field(pattern=r"(?s)^(.|::)$"), _Symbol] | None = None
    header: bool | None = None
    comments: bool | None = None
    quotes: bool | None = None
    skip: Annotated[int, Field(ge=0)] | None = None
    encoding: str = "utf-8-sig"
    decimal: Annotated[Literal[".", ","], _Symbol] | None = None
    source: _Column = None
    target: _Column = None
    weight: _Column = None
    relation: _Column = None
    bipartite: bool | None = None
    directed: bool | None = None
    id: _Column = None
    type: str | None = None
    task: Literal["classes", "regression", "multi-label"] | None = None
    categories: Annotated[tuple[str, ...], Listed] = ()
    text: Annotated[tuple[str, ...], Listed] = ()
    column: _Column = None
    ignore: Annotated[tuple[str, ...], Listed] = ()
    missing: Literal["refuse", "zero"] = "refuse"
    unknown: str | None = None
    first_id: int | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            "".encode(name).decode(name)
            return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
        except LookupError:
            raise ValueError("there is no such text encoding") from None

    @property
    def is_literal(self) -> bool:
        """With all three off, an edge list is two columns of ids and perhaps weights, whatever it looks like."""
        return self.relation == "none" and self.bipartite is False and self.directed is False

    @property
    def named_columns(self) -> set[str]:
        return {*self.ignore, *self.text, *self.categories} - {"none"}

    def flag(self, *assignments: str) -> str:
        """For messages: the options that would settle a doubt about this file."""
        return " or ".join(f"--read {self.role + '.' if self.role else ''}{one}" for one in assignments)

    def ask(self, where: object, cause: str, *assignments: str) -> InputError:
        return InputError(f"{where}: {cause}" + f"; add {self.flag(*assignments)}" * bool(assignments))


def options_by_role(read: Mapping[str, Any], given: Container[str]) -> dict[str, ReadOptions]:
    """`header` is about DATA, and `labels.header` about the labels."""
    values: dict[str, dict[str, Any]] = {role: {"role": role} for role in ("", *ROLES)}
    for key, value in read.items():
        role, _, name = key.rpartition(".")
        if role not in values or name in ("role", "node_types", "is_shared"):
            raise InputError(f"--read {key}: the file before a dot must be one of {', '.join(ROLES)}")
        if role and role not in given:
            raise InputError(f"--read {key} is about a file, and --{role} names none")
        values[role][name] = value
    return {role: ReadOptions.checked(own) for role, own in values.items()}
