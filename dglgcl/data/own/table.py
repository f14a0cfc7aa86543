"""A table from text or Parquet: its columns, its header, and where each row stands in the file."""

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from numpy.typing import NDArray

from ...errors import InputError
from ..naming import as_text
from . import words
from .delimited import DelimitedFile
from .options import ReadOptions

_SAMPLE = 1000
_NOT_TABLES = (".xlsx", ".xls", ".ods", ".pt", ".pth", ".pkl", ".pickle", ".zip", ".json", ".gml", ".graphml", ".gexf")


def flags(mask: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    return np.asarray(mask.fill_null(False))


def _parquet_columns(path: Path) -> tuple[list[pa.ChunkedArray], list[str]]:
    with path.open("rb") as file:
        try:
            table = pyarrow.parquet.read_table(file)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"cannot read {path}: {error}") from error
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        # pandas keeps evenly spaced ids as a range, outside the columns.
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            table = table.add_column(
                0, str(index["name"] or "id"), [index["start"] + index["step"] * np.arange(len(table))]
            )
    return table.columns, [name.replace("__index_level_0__", "") for name in table.column_names]


class Table:
    """Without empty rows. `names` is None for as long as the first row is not known to be a header."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self._text = path, options, None
        self.names: list[str] | None
        if path.suffix.lower() in _NOT_TABLES:
            raise InputError(f"{path}: {path.suffix} files are not read; save the table as CSV or Parquet")
        if path.suffix.lower() in (".parquet", ".pq"):
            self.columns, self.names = _parquet_columns(path)
        else:
            self._text = DelimitedFile(path, options)
            self.columns, self.names = self._text.read(), self._text.names
        self._rows = np.arange(len(self.columns[0]) if self.columns else 0)
        self._tidy()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def width(self) -> int:
        return len(self.columns)

    def _tidy(self) -> None:
        if len(self):
            filled = flags(reduce(pc.or_, map(pc.is_valid, self.columns)))
            if self.width == 1 + bool(self._text):  # In one column, an empty cell keeps the others in their places.
                filled = np.maximum.accumulate(filled[::-1])[::-1] | (self._text is None)
            self.keep(filled)
        if self._text and len(self):
            commented = flags(pc.match_substring_regex(self.columns[0], "^#[^/!]*$"))
            others = self.columns[0].filter(~commented)[1:_SAMPLE].drop_null().to_pylist() if commented.any() else []
            if others and all(map(words.is_whole, others)):
                self.keep(~commented)  # Among numbers, "#7" is no name.
            if self.columns[-1].null_count < len(self):
                raise self.error(flags(self.columns[-1].is_valid()), "the row has more cells than the others")
            names = [*(self.names or []), *[""] * self.width]
            used = [at for at in range(self.width) if names[at] or self.columns[at].null_count < len(self)]
            self.columns, self.names = [self.columns[at] for at in used], self.names and [names[at] for at in used]
        if self.names and self._text and self.width > 1:  # Files that were joined end to end repeat the header.
            self.keep(~flags(pc.and_(*(pc.equal(self.columns[at], self.names[at]) for at in (0, 1)))))
        if not len(self):
            raise InputError(f"{self.path} has no rows")
        if self.names is None and self.options.header:
            self._take_header()

    def keep(self, mask: NDArray[Any]) -> None:
        if not mask.all():
            self.columns, self._rows = [column.filter(mask) for column in self.columns], self._rows[mask]

    def error(self, rows: NDArray[Any] | int, cause: str) -> InputError:
        """About a row, or the first of a mask."""
        row = int(self._rows[rows if isinstance(rows, int) else rows.argmax()])
        return InputError(
            f"{self.path}, {f'line {self._text.line_of(row)}' if self._text else f'row {row + 1}'}: {cause}"
        )

    def first_row(self) -> list[str]:
        return [column[0].as_py() or "" for column in self.columns]

    def _take_header(self) -> None:
        self.names = self.first_row()
        if len(self) == 1:
            raise InputError(f"{self.path} has no rows below its header")
        self.columns, self._rows = [column[1:] for column in self.columns], self._rows[1:]

    def starts_by_counting(self) -> bool:
        """As pandas does above columns without names, perhaps after a name for the ids."""
        first = self.first_row()
        after_a_name = self.width > 1 and not words.is_number(first[0])
        return first[after_a_name:] == [str(number) for number in range(self.width - after_a_name)]

    def has_evident_header(self) -> bool:
        first = self.first_row()
        if self.width == 1 and words.word(first[0]) in words.LABEL + words.SPLIT:
            return True
        if self.starts_by_counting():
            counting = range(not words.is_number(first[0]), self.width if self.options.role else min(2, self.width))
            return (
                self.width > 3
                or not first[0]
                or any(self.kind(at, 1) != "whole" for at in counting if len(self) > 1)
                or first[0] == "id"
            )
        if self.width > 1 and words.word(first[0]) in words.PLAIN_ID[:3]:
            return first[0] not in self.sample(0, 1) + self.sample(1, 1)
        text = [at for at, cell in enumerate(first) if cell.casefold() not in words.MISSING]
        return not any(map(words.is_number, first)) and any(self.kind(at, 1) in ("whole", "real") for at in text)

    def settle_header(self, otherwise: Callable[[], bool] = lambda: False) -> None:
        if self.names is None and self.options.header is None and (self.has_evident_header() or otherwise()):
            self._take_header()

    def sample(self, at: int, start: int = 0) -> list[str]:
        cells = self.columns[at][start : start + max(20, _SAMPLE * 20 // max(20, self.width))].to_pylist()
        return [str(cell) for cell in cells if cell is not None]

    def kind(self, at: int, start: int = 0) -> Literal["whole", "real", "mixed", "text"]:
        """Of the first cells that are not missing. `mixed` is mostly numbers."""
        kind = self.columns[at].type
        if pa.types.is_nested(kind) or pa.types.is_temporal(kind):
            inner = getattr(kind, "value_type", pa.string())
            return "real" if pa.types.is_floating(inner) or pa.types.is_integer(inner) else "text"
        cells = [cell for cell in self.sample(at, start) if cell.casefold() not in words.MISSING]
        if not cells and self.columns[at].null_count < len(self):
            cells = [str(cell) for cell in self.columns[at][start:].drop_null().unique()[:_SAMPLE].to_pylist()]
        numbers = sum(map(words.is_number, cells))
        if numbers < max(1, len(cells)):
            return "mixed" if 2 * numbers >= max(1, len(cells)) else "text"
        return "whole" if all(map(words.is_whole, cells)) else "real"

    def is_distinct(self, at: int) -> bool:
        return pc.count_distinct(self.text(at)).as_py() == len(self)

    def counts_rows(self, at: int) -> bool:
        """Whether it holds 0, 1, 2 and so on, or the same from 1."""
        cells = self.sample(at)
        return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)) and self.is_distinct(at)

    def name(self, at: int) -> str:
        return self.names[at] if self.names and self.names[at] else str(at + 1)

    def named(self, wanted: Sequence[str]) -> int | None:
        return words.position(self.names or [], wanted)

    def chosen(self, name: str) -> int | None:
        """The column that an option names, by its header or by its number from 1."""
        if name in (self.names or []):
            return (self.names or []).index(name)
        if words.word(name) and (found := self.named([words.word(name)])) is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        if name.lower() == "none":
            return None
        raise InputError(f"{self.path} has no column {name!r}; it has {self.listing(range(self.width))}")

    def listing(self, columns: Collection[int]) -> str:
        names = [repr(self.name(at)) if self.names else self.name(at) for at in columns]
        return ", ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)

    def text(self, at: int) -> pa.Array:
        try:
            return as_text(self.columns[at])
        except pa.ArrowException:
            raise InputError(
                f"{self.path}: column {self.listing([at])} holds {self.columns[at].type}, not names"
            ) from None

    def ids(self, at: int) -> pa.Array:
        if self.columns[at].null_count:
            raise self.error(flags(self.columns[at].is_null()), f"there is no id in column {self.listing([at])}")
        return self.text(at)
