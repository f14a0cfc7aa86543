"""A table from text or Parquet: its columns, its header, and where each row stands in the file."""

from collections.abc import Callable, Collection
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


class Table:
    """Without empty rows. `names` is None for as long as the first row is not known to be a header."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self._text = path, options, None
        self.names: list[str] | None
        if path.suffix.lower() in _NOT_TABLES:
            raise InputError(f"{path}: {path.suffix} files are not read; save the table as CSV or Parquet")
        if path.suffix.lower() in (".parquet", ".pq"):
            with path.open("rb") as file:
                table = pyarrow.parquet.read_table(file)
            self.columns, self.names = (
                table.columns,
                [name.replace("__index_level_0__", "") for name in table.column_names],
            )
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
            self.keep(flags(reduce(pc.or_, map(pc.is_valid, self.columns))))
        if self._text and len(self):
            commented = flags(pc.starts_with(self.columns[0], "#"))
            if commented.any() and all(
                map(words.is_whole, self.columns[0].filter(~commented)[1:_SAMPLE].drop_null().to_pylist() or ["#"])
            ):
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

    def has_evident_header(self) -> bool:
        """Words above numbers, or the numbers that pandas gives to columns without names."""
        first = self.first_row()
        counted = [str(number) for number in range(self.width)]
        if words.word(first[0]) in (*words.ID[:3], "") and self.width > 1 and (first[0] or first[1:] == counted[:-1]):
            return (
                first[0] not in self.sample(0, 1)
                and not any(map(words.is_number, first[:1]))
                and (self.width > 2 or not self.sample(1, 1).count(first[0]))
            )
        if self.width > 3 and first == counted:
            return True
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
            return "real" if hasattr(kind, "value_type") else "text"
        cells = [cell for cell in self.sample(at, start) if cell.casefold() not in words.MISSING]
        if not cells and self.columns[at].null_count < len(self):
            cells = [str(cell) for cell in self.columns[at][start:].drop_null().unique()[:_SAMPLE].to_pylist()]
        numbers = sum(map(words.is_number, cells))
        if numbers < max(1, len(cells)):
            return "mixed" if 2 * numbers >= max(1, len(cells)) else "text"
        return "whole" if all(map(words.is_whole, cells)) else "real"

    def is_distinct(self, at: int) -> bool:
        return pc.count_distinct(self.text(at)).as_py() == len(self)

    def name(self, at: int) -> str:
        return self.names[at] if self.names and self.names[at] else str(at + 1)

    def named(self, wanted: Collection[str]) -> int | None:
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
