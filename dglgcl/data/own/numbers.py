"""Numbers from a table's cells, with a decimal point or a decimal comma."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import words
from .table import Table, flags

_PLAIN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_WITH_COMMA = r"^[+-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?$"
_SPACES = "' \u00a0\u202f"


def _grouped(marks: str, decimal: str) -> str:
    return rf"^[+-]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def _matches(column: pa.ChunkedArray, pattern: str) -> NDArray[Any]:
    return flags(pc.match_substring_regex(column, pattern))


def _is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _decimal_mark(table: Table, columns: Sequence[int]) -> str:
    """A comma, if some cell can mean nothing else and none has a point. 1,234 alone could be either."""
    text = {at: table.columns[at] for at in columns if _is_text(table.columns[at])}
    commas = {at: column for at, column in text.items() if pc.any(pc.match_substring(column, ",")).as_py()}
    doubtful = {
        at: mask for at, column in commas.items() if (mask := _matches(column, r"^[+-]?[0-9.,\s\xa0]*,[0-9]")).any()
    }
    if not doubtful:
        return "."
    sure = any((_matches(c, _WITH_COMMA) & ~_matches(c, _grouped(",", "."))).any() for c in commas.values())
    if sure and not any(pc.any(pc.match_substring(column, ".")).as_py() for column in text.values()):
        return ","
    at, mask = next(iter(doubtful.items()))
    cell, options = text[at][int(mask.argmax())].as_py(), table.options.flag("decimal=comma", "decimal=point")
    raise table.error(mask, f"the comma in {cell!r} may mark decimals or thousands; add {options}")


def _parsed(column: pa.ChunkedArray, decimal: str) -> tuple[pa.ChunkedArray, NDArray[Any] | None]:
    """The values, with null for a missing one; and which cells are neither."""
    if decimal == "." or not _is_text(column):
        try:
            return column.cast(pa.float64(), safe=False), None
        except pa.ArrowInvalid:
            pass
    lower, marks = pc.utf8_lower(column), _SPACES + ("," if decimal == "." else ".")
    missing = flags(pc.or_kleene(lower.is_null(), pc.is_in(lower, pa.array(words.MISSING))))
    text = pc.if_else(
        _matches(lower, _grouped(marks, decimal)), pc.replace_substring_regex(lower, f"[{marks}]", ""), lower
    )
    stray = flags(pc.match_substring(text, marks[-1]))
    for old, new in ((f"[{decimal}]", "."), ("^true$", "1"), ("^false$", "0")):
        text = pc.replace_substring_regex(text, old, new)
    good = _matches(text, _PLAIN) & ~stray
    return pc.if_else(good, text, None).cast(pa.float64()), ~good & ~missing


def _vectors(table: Table, at: int) -> NDArray[Any]:
    """A Parquet column of lists."""
    column = table.columns[at]
    lengths = np.asarray(pc.list_value_length(column).fill_null(-1))
    if (odd := (lengths != lengths[0]) | (lengths < 0)).any():
        raise table.error(odd, f"the lists in column {table.listing([at])} differ in length")
    return np.asarray(pc.list_flatten(column).cast(pa.float32(), safe=False)).reshape(len(table), -1)


def numbers(table: Table, columns: Sequence[int], advice: str) -> NDArray[Any]:
    """float32 rows of these columns. A missing value is zero only if the options say so. `advice` is an option."""
    options, parts = table.options, []
    decimal = options.decimal or _decimal_mark(table, columns)
    for at in columns:
        if pa.types.is_nested(table.columns[at].type):
            values = _vectors(table, at)
        else:
            parsed, bad = _parsed(table.columns[at], decimal)
            with np.errstate(over="ignore"):
                values = np.asarray(parsed).astype(np.float32)[:, None]
            if (bad := np.isinf(values[:, 0]) | (False if bad is None else bad)).any():
                cell, remedy = table.columns[at][int(bad.argmax())].as_py(), options.flag(advice.format(table.name(at)))
                raise table.error(
                    bad, f"{cell!r} in column {table.listing([at])} is not a finite number; mend it, or add {remedy}"
                )
        if (missing := np.isnan(values)).any():
            if options.missing != "zero":
                remedy = options.flag("missing=zero", advice.format(table.name(at)))
                raise table.error(missing.any(1), f"column {table.listing([at])} has no value; add {remedy}")
            values = np.where(missing, np.float32(0), values)
        parts.append(values)
    rows = np.empty((len(table), sum(part.shape[1] for part in parts)), np.float32)
    for start in range(0, len(table), 4096):  # Within the cache, as each column touches every row.
        np.concatenate([part[start : start + 4096] for part in parts], 1, out=rows[start : start + 4096])
    return rows
