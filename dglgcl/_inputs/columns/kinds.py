"""What a column of a table holds."""

import re
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._inputs.features import check_features
from dglgcl._inputs.schema import ROW_IDS, column_names, describe_features, row_ids
from dglgcl._utils.errors import InputError
from dglgcl._utils.node_ids import as_text

Kind = Literal["numbers", "vectors", "categories", "dates", "text", "ids", "labels", "empty"]
KIND = b"dglgcl.kind"
"""In a field's metadata, where a reader has settled it."""

_SAMPLE = 10_000
_ID_NAME = re.compile(r"(?i:(.*[ _])?(id|uuid|guid))|.*[a-z](Id|ID)|(.*: )?Unnamed: 0")
_LABEL_NAME = re.compile(r"(?i)(.*: )?(labels?|class|target|split)")
_DATE = (
    r"^(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)[\d:.\pZ]*(?P<half>(?i:[ap]m))?.*)?$"
)
_NUMBER = r"^-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"  # 007 is a name.
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_SEVERAL_WORDS = r"\S[\s|;,]+\S|\p{Han}{2}|\p{Hiragana}|\p{Thai}"


def is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def texts(column: pa.ChunkedArray) -> pa.Array:
    """Trimmed, and null where a cell is empty. The items of a list are joined."""
    if hasattr(column.type, "value_field"):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
    cells = pc.utf8_trim_whitespace(as_text(column))
    return pc.if_else(pc.equal(cells, ""), None, cells)


def seconds(column: pa.ChunkedArray, day_first: bool) -> NDArray[Any]:
    """Since 1970, on the local clock. NaN for a cell that is no date."""
    cells = pc.replace_substring_regex(texts(column), _YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2")
    *parts, half = pc.extract_regex(cells, _DATE).flatten()
    year, month, day, hour, minute = (np.asarray(pc.utf8_lpad(part, 1, "0").cast(pa.float64())) for part in parts)
    hour = np.where(np.asarray(pc.utf8_length(half)) > 0, hour % 12, hour)
    hour += 12 * np.asarray(pc.starts_with(half, "p", ignore_case=True).fill_null(False))
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float) + day - 1
    is_date = (month * day > 0) & (month <= 12) & (day <= 31)  # Databases write 0000-00-00 for none.
    return np.where(is_date, 86_400 * days + 3600 * hour + 60 * minute, np.nan)


def is_day_first(column: pa.ChunkedArray) -> bool:
    """The order under which more cells are dates. A tie goes to the day, as most of the world writes it."""
    return bool(np.isnan(seconds(column, True)).sum() <= np.isnan(seconds(column, False)).sum())


def _are_numbers(cells: pa.Array) -> bool:
    return pc.all(pc.match_substring_regex(cells, _NUMBER)).as_py()


def kind_of(field: pa.Field, column: pa.ChunkedArray) -> Kind:
    """From up to 10,000 evenly spaced cells."""
    if settled := (field.metadata or {}).get(KIND):
        return settled.decode()
    if field.name == ROW_IDS or _LABEL_NAME.fullmatch(field.name):
        return "ids" if field.name == ROW_IDS else "labels"
    if column.null_count == len(column):
        return "empty"
    if pa.types.is_dictionary(column.type):
        return "categories"
    if hasattr(column.type, "value_field") and is_numeric(column.type.value_type):
        return "vectors"
    named_id = bool(_ID_NAME.fullmatch(field.name))
    if pa.types.is_duration(column.type) or (is_numeric(column.type) and not named_id):
        return "numbers"
    try:
        present = column.drop_null()
        cells = texts(present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE))).drop_null()
    except pa.ArrowException:
        raise InputError(f"the column {field.name!r} holds {column.type}, of which no features can be made") from None
    if not len(cells):
        return "empty"
    if not named_id and _are_numbers(cells) and _are_numbers(texts(present)):
        return "numbers"
    distinct = pc.count_distinct(cells).as_py() / len(cells)
    if np.isnan(seconds(cells, is_day_first(cells))).mean() < 0.1:
        return "dates"
    if not named_id and distinct > 0.2 and pc.mean(pc.match_substring_regex(cells, _SEVERAL_WORDS)).as_py() > 0.2:
        return "text" if distinct * len(cells) > 20 or distinct > 0.5 else "categories"
    return "ids" if distinct > 0.9 and pc.count_distinct(texts(present)).as_py() > 0.9 * len(present) else "categories"


def as_table(features: Any) -> pa.Table:
    """From pandas or Polars, or a matrix. One without names becomes a column of vectors."""
    if (names := column_names(features)) is None:
        rows = check_features(features).to_dense().cpu().numpy()
        offsets = np.arange(len(rows) + 1) * rows.shape[1]
        return pa.table({"features": pa.LargeListArray.from_arrays(offsets, rows.ravel())})
    if isinstance(features, Tensor):
        return pa.table(list(features.numpy(force=True).T), names)
    if not hasattr(features, "iloc"):
        return pa.table(features).rename_columns(names)
    columns = {}
    for at, name in enumerate(names):
        try:
            columns[name] = pa.array(features.iloc[:, at], from_pandas=True)
        except (pa.ArrowException, TypeError):  # Sparse, or of numbers and text.
            cells = features.iloc[:, at]
            columns[name] = pa.array(
                cells.astype("string" if cells.dtype == object else "float32").to_numpy(na_value=np.nan),
                from_pandas=True,
            )
    return pa.table(columns)


def needs_encoding(features: Any) -> bool:
    """Whether this is a table with a column that is not all numbers."""
    if isinstance(features, Tensor) or column_names(features) is None:
        return False
    table = as_table(features)
    return any(
        column.null_count or _is_text(column) or kind_of(field, column) != "numbers"
        for field, column in zip(table.schema, table.columns, strict=True)
    )


def number_rows(columns: list[pa.ChunkedArray], names: list[str]) -> NDArray[Any]:
    """Columns of numbers or vectors side by side, with NaN for an empty cell."""
    parts = []
    for name, column in zip(names, columns, strict=True):
        try:
            if hasattr(column.type, "value_field"):
                present, width = np.asarray(column.is_valid()), pc.min_max(pc.list_value_length(column)).as_py()
                if width["min"] != width["max"]:
                    raise InputError(f"the lists in the column {name!r} differ in length")
                parts.append(np.full((len(column), width["max"] or 0), np.nan, np.float32))
                parts[-1][present] = np.asarray(pc.list_flatten(column)).reshape(present.sum(), width["max"] or 0)
            else:
                plain = column.cast(pa.int64()) if pa.types.is_duration(column.type) else column
                plain = texts(plain) if _is_text(plain) else plain
                parts.append(np.asarray(plain.cast(pa.float32(), safe=False))[:, None])
        except pa.ArrowException as error:
            raise InputError(f"the column {name!r} must hold numbers: {error}") from error
    return np.concatenate(parts, 1)


def numbers_in(features: Any, wanted: tuple[str, ...] | None) -> Tensor:
    """For a model that was fitted on numbers alone: its columns by name or, if it has no names, all numeric ones."""
    table = as_table(features)
    numeric = [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name != ROW_IDS and not wanted
        # A file's shop_id stays text, as it may be a category.
        if is_numeric(getattr(column.type, "value_type", column.type))
        or (_is_text(column) and _are_numbers(texts(column)))
    ]
    names = [name for name in table.column_names if name in (wanted or numeric)]
    if not names:
        raise InputError(f"this model was fitted on numbers, and the table has only {', '.join(table.column_names)}")
    rows = number_rows([table[name] for name in names], names)
    if np.isnan(rows).any():
        raise InputError("the table has empty cells, and this model was fitted on one without any; fill them")
    describe_features(tensor := torch.from_numpy(rows), tuple(names) * (len(names) == rows.shape[1]), row_ids(features))
    return tensor
