"""A table from text or Parquet: its columns, its header, and where each row stands in the file."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from dglgcl._inputs import as_text
from dglgcl._utils.errors import InputError

from . import words
from .delimited import DelimitedFile
from .networks import is_network, read_network
from .options import ReadOptions
from .words import Mask, flags

_SAMPLE = 1000
_NOT_TABLES = (".xlsx", ".xls", ".ods", ".pt", ".pth", ".pkl", ".pickle", ".zip", ".json")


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

    def __init__(self, path: Path, options: ReadOptions, content: pa.Table | None = None) -> None:
        """`content` is a table that has been read from the file. That of a graph's file is its nodes."""
        self.path, self.options, self.separator, self._skipped = path, options, "", Counter[str]()
        self.names: list[str] | None
        self.columns: list[pa.ChunkedArray]
        self.first_line = ""
        if content is None and is_network(path):
            content, self.options = read_network(path, options).nodes, options.model_copy(update={"id": "id"})
        if path.suffix.lower() in _NOT_TABLES:
            raise InputError(f"{path}: {path.suffix} files are not read; save the table as CSV or Parquet")
        if content is not None or path.suffix.lower() in (".parquet", ".pq"):
            given = None if content is None else (content.columns, content.column_names)
            self.columns, self.names = given or _parquet_columns(path)
            self._unit, self._lines = "row", np.arange(len(self.columns[0]) if self.columns else 0)
            filled = flags(reduce(pc.or_, map(pc.is_valid, self.columns))) if self.width > 1 else self._lines >= 0
            self._skip(~filled, "empty")
            used = list(range(self.width))
        else:
            file = DelimitedFile(path, options)
            self._unit, self._lines, self._skipped, self.separator = "line", file.lines, file.skipped, file.separator
            used = [at for at, column in enumerate(file.columns) if flags(column.is_valid())[file.kept].any()]
            self.columns, self.names = [file.columns[at] for at in used], file.names and [file.names[at] for at in used]
            self._keep(file.kept)
            self.first_line = file.first_line
        self._numbers = [str(at + 1) for at in used]
        if self.names is None and (options.header or words.is_plain_header(self.first_row())):
            self.settle_header(lambda: True)

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    def _keep(self, rows: Mask) -> None:
        if not rows.any():
            raise InputError(f"{self.path} has no rows")
        if not rows.all():
            self.columns, self._lines = [column.filter(rows) for column in self.columns], self._lines[rows]

    def _skip(self, rows: Mask, cause: str) -> None:
        self._skipped[cause] += int(rows.sum())
        self._keep(~rows)

    def gaps(self) -> Mask:
        """The rows that an empty line may follow."""
        return (np.diff(self._lines) > 1) & (self._skipped["empty"] > 0)

    def account(self) -> str:
        """Every line, as a row or as skipped for a cause."""
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self._skipped.items() if count)
        skipped = f"{self._skipped.total():,} skipped" + f" ({causes})" * bool(causes)
        return f"{self.path.name}: {len(self) + self._skipped.total():,} {self._unit}s = {len(self):,} rows + {skipped}"

    def error(self, rows: Mask | int, cause: str, *assignments: str) -> InputError:
        """About a row, or the first of a mask, with the options that would settle it."""
        line = self._lines[rows if isinstance(rows, int) else rows.argmax()]
        return self.options.ask(f"{self.path}, {self._unit} {line + 1}", cause, *assignments)

    def ask_about_header(self, cause: str) -> InputError:
        return self.error(0, f"{cause}, so the first row may be a header or not", "header=yes", "header=no")

    def first_row(self) -> list[str]:
        return [column[0].as_py() or "" for column in self.columns]

    def starts_by_counting(self) -> bool:
        """As pandas does above columns without names, perhaps after a name for the ids."""
        first = self.first_row()
        after_a_name = self.width > 1 and not words.is_number(first[0])
        return first[after_a_name:] == [str(number) for number in range(self.width - after_a_name)]

    def has_evident_header(self) -> bool:
        if self.width == 1 and words.position(self.first_row(), words.LABEL + words.SPLIT) is not None:
            return True
        first = self.first_row()
        if self.starts_by_counting():
            counting = range(not words.is_number(first[0]), self.width if self.options.role else min(2, self.width))
            above_others = len(self) > 1 and any(self.kind(at, 1) != "whole" for at in counting)
            return self.width > 3 or first[0] in ("", "id") or above_others
        text = [at for at, cell in enumerate(first) if cell.casefold() not in words.MISSING]
        return not any(map(words.is_number, first)) and any(self.kind(at, 1) in ("whole", "real") for at in text)

    def settle_header(self, otherwise: Callable[[], bool] = lambda: False) -> None:
        told = self.options.header
        if self.names is None and (self.has_evident_header() or otherwise() if told is None else told):
            self.names = self.first_row()
            self._skip(np.arange(len(self)) == 0, "header")
        if self.names and self.separator and self.width > 1:  # Files that were joined end to end repeat it.
            self._skip(flags(pc.and_(*(pc.equal(self.columns[at], self.names[at]) for at in (0, 1)))), "header")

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

    def holds_times(self, at: int) -> bool:
        return all(map(words.is_time, self.sample(at) or [""]))

    def is_distinct(self, at: int) -> bool:
        return pc.count_distinct(self.text(at)).as_py() == len(self)

    def counts_rows(self, at: int) -> bool:
        """Whether it holds 0, 1, 2 and so on, or the same from 1."""
        cells = self.sample(at)
        return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)) and self.is_distinct(at)

    def name(self, at: int) -> str:
        return self.names[at] if self.names and self.names[at] else self._numbers[at]

    def named(self, wanted: Sequence[str]) -> int | None:
        return words.position(self.names or [], wanted)

    def chosen(self, name: str, may_lack: bool = False) -> int | None:
        """The column that an option names, by its header or by its number from 1."""
        if self.names and name in self.names:
            return self.names.index(name)
        if words.word(name) and (found := self.named([words.word(name)])) is not None:
            return found
        if name in self._numbers:
            return self._numbers.index(name)
        if may_lack or name.lower() == "none":
            return None
        raise InputError(f"{self.path} has no column {name!r}; it has {self.listing(range(self.width))}")

    def listing(self, columns: Collection[int]) -> str:
        names = [repr(self.name(at)) if self.names else self.name(at) for at in columns]
        return ", ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)

    def text(self, at: int) -> pa.Array:
        try:
            return as_text(self.columns[at])
        except pa.ArrowException:
            raise self.error(0, f"column {self.listing([at])} holds {self.columns[at].type}, not names") from None

    def ids(self, at: int) -> pa.Array:
        if self.columns[at].null_count:
            raise self.error(flags(self.columns[at].is_null()), f"there is no id in column {self.listing([at])}")
        return self.text(at)
