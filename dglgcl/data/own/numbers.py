"""Numbers from a table's cells, with a decimal point or a decimal comma."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dglgcl._utils.node_ids import is_text

from .table import Table
from .words import MISSING_CELLS, Mask, flags, matches

_PLAIN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_SPACES = "' \u00a0\u202f"


def _grouped(marks: str, decimal: str) -> str:
    return rf"^[+-]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def _decimal_mark(table: Table, columns: Iterable[pa.ChunkedArray]) -> str:
    """1,200 and 1.200 could be either. A mark is the decimal one if a cell can mean nothing else, and it is alone."""
    text = list(filter(is_text, columns))
    having = {mark: [one for one in text if pc.any(pc.match_substring(one, mark)).as_py()] for mark in ",."}
    mark, other = ",." if having[","] else ".,"
    marked, doubt = rf"^[+-]?[0-9.,\s\xa0]*[{mark}][0-9]", None
    for cells in (cells for column in having[mark] for cells in (column[:100], column)):
        if ((found := matches(cells, marked)) & ~matches(cells, _grouped(mark, other))).any() and not having[other]:
            return mark
        # A program that writes three decimals between commas or spaces writes them in every cell.
        fixed = mark == "." and table.separator in (",", " ") and found.sum() == len(cells) - cells.null_count
        doubt = doubt or (found.any() and not fixed and (found, cells.filter(found)[0].as_py()))
    for decimal, thousands in (".,", ",.") if doubt else ():
        # With a second mark, as in 1,145.48, a cell shows which is which.
        shows = [matches(one, _grouped(thousands, decimal)) & matches(one, "[.,].*[.,]") for one in having[","]]
        if any(map(np.any, shows)):
            return decimal
    if doubt:
        cause = f"the {mark!r} in {doubt[1]!r} may mark decimals or thousands"
        raise table.error(doubt[0], cause, "decimal=comma", "decimal=point")
    return "."


def _parsed(column: pa.ChunkedArray, decimal: str) -> tuple[pa.ChunkedArray, Mask | bool]:
    """The values, with null for a missing one; and which cells are neither."""
    if decimal == "." or not is_text(column):
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(pa.float64(), safe=False), False
    text, marks = pc.utf8_lower(column), _SPACES + ("," if decimal == "." else ".")
    missing = flags(pc.is_in(text.fill_null(""), MISSING_CELLS))
    text = pc.if_else(matches(text, _grouped(marks, decimal)), pc.replace_substring_regex(text, f"[{marks}]", ""), text)
    stray = flags(pc.match_substring(text, marks[-1]))
    for old, new in ((f"[{decimal}]", "."), ("^true$", "1"), ("^false$", "0")):
        text = pc.replace_substring_regex(text, old, new)
    good = matches(text, _PLAIN) & ~stray
    return pc.if_else(good, text, None).cast(pa.float64()), ~good & ~missing


def _vectors(table: Table, at: int) -> NDArray[Any]:
    """A Parquet column of lists."""
    lengths = np.asarray(pc.list_value_length(table.columns[at]).fill_null(-1))
    if (odd := (lengths != lengths[0]) | (lengths < 0)).any():
        raise table.error(odd, f"the lists in column {table.listing([at])} differ in length")
    return np.asarray(pc.list_flatten(table.columns[at]).cast(pa.float32(), safe=False)).reshape(len(table), -1)


def numbers_or_nan(table: Table, columns: Mapping[int, pa.ChunkedArray], advice: str) -> list[NDArray[Any]]:
    """A float32 matrix for each of these cells of the table, with NaN for a missing value. `advice` is an option."""
    decimal, parts = table.options.decimal or _decimal_mark(table, columns.values()), []
    for at, column in columns.items():
        if pa.types.is_nested(column.type):
            parts.append(_vectors(table, at))
            continue
        parsed, unread = _parsed(column, decimal)
        parts.append(np.asarray(parsed.cast(pa.float32(), safe=False))[:, None])
        if (bad := np.isinf(parts[-1][:, 0]) | unread).any():
            cause = f"{column.filter(bad)[0].as_py()!r} in column {table.listing([at])} is no finite number"
            raise table.error(bad, cause, advice.format(table.name(at)))
    return parts


def numbers(table: Table, columns: Sequence[int], advice: str) -> NDArray[Any]:
    """The rows of these columns. A missing value is zero only if the options say so."""
    parts = numbers_or_nan(table, {at: table.columns[at] for at in columns}, advice)
    for number, at in enumerate(columns):
        if (missing := np.isnan(parts[number])).any():
            if table.options.missing != "zero":
                cause = f"column {table.listing([at])} has no value"
                raise table.error(missing.any(1), cause, "missing=zero", advice.format(table.name(at)))
            parts[number] = np.where(missing, np.float32(0), parts[number])
    rows = np.empty((len(table), sum(part.shape[1] for part in parts)), np.float32)
    for start in range(0, len(table), 4096):  # Within the cache, as each column touches every row.
        np.concatenate([part[start : start + 4096] for part in parts], 1, out=rows[start : start + 4096])
    return rows
