"""The labels in a table's columns: a text for each id, or a row of numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dglgcl._inputs import as_text, match_key, repeated

from . import words
from .columns import are_yes_or_no, is_nested
from .label_cells import BETWEEN_LABELS, FRACTION, count_distinct, joined
from .numbers import numbers, numbers_or_nan
from .ragged import is_no_slip
from .row_ids import distinct_ids, own_ids
from .table import Table

_SURELY_WHOLE = r"(?i)^([+-]?[0-9]+([.,]0?0?)?|true|false)$"  # 1,000 may be a thousand.
_WITH_SYMBOLS = r"^([\p{Sc}(\x{2212}-]+ ?[0-9][0-9.,]*\)?|-?[0-9][0-9.,]* ?[\p{Sc}%-])$"  # $5, (5), 5% and 5-.


def _present_cells(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Among names, NA or unknown may be one."""
    unknown, column = table.options.unknown, table.columns[at]
    cells = joined(column.combine_chunks()) if is_nested(table, at) else table.text(at)
    cells = pc.if_else(pc.is_in(cells, pa.array(["", unknown or ""])), None, cells)
    marks = words.flags(pc.is_in(pc.utf8_lower(cells), words.NO_LABEL))
    if marks.any() and not words.may_be_numbers(cells.filter(~marks)).all() and table.options.task != "regression":
        cell = cells.filter(marks)[0].as_py()
        if unknown is None:
            cause = f"{cell!r} may be a missing label or a class"
            raise table.error(marks, cause, f"unknown={cell}", "unknown=nothing")
        return cells
    return cells if unknown == "nothing" else pc.if_else(marks, None, cells)


def _amounts(table: Table, at: int, cells: pa.Array) -> NDArray[Any]:
    """NaN for a null cell."""
    column = table.columns[at] if pa.types.is_floating(table.columns[at].type) else pa.chunked_array([cells])
    return numbers_or_nan(table, {at: pc.if_else(cells.is_valid(), column, None)}, "task=classes")[0][:, 0]


def label_texts(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Amounts get a decimal point, and lose their thousands' marks."""
    cells, task = _present_cells(table, at), table.options.task
    if task in ("classes", "multi-label") or is_nested(table, at) or not len(present := cells.drop_null()):
        return cells
    if (are_numbers := words.may_be_numbers(present)).all():
        needs_parsing = not words.matches(present, _SURELY_WHOLE).all()
    else:  # Amounts with a fault, which `numbers` then names, would pass for names.
        looks_numeric = are_numbers | words.matches(present, _WITH_SYMBOLS)
        needs_parsing = looks_numeric.mean() > 0.9 and count_distinct(present) > max(5, len(present) / 2)
    if task or needs_parsing:
        return as_text(pa.array(_amounts(table, at, cells), from_pandas=True))
    return cells


def _vectors(table: Table, at: int) -> NDArray[Any] | None:
    """Parquet's lists are each node's labels, unless they are real numbers, or 0 and 1 for each label."""
    if not is_nested(table, at) or table.kind(at) != "real":
        return None
    lengths, values = pc.list_value_length(table.columns[at]), pc.list_flatten(table.columns[at])
    are_flags = pc.min(lengths).as_py() == pc.max(lengths).as_py() != 1 and np.isin(values, (0, 1)).all()
    is_matrix = are_flags or pa.types.is_floating(values.type) or table.options.task == "regression"
    return numbers(table, [at], "column=NAME") if is_matrix else None


def _gathered(ids: pa.Array, cells: pa.Array) -> tuple[pa.Array, pa.Array, int]:
    """One row for each id, with its labels joined; and how many have several."""
    rows = pa.table({"key": match_key(ids), "id": ids, "label": cells})
    groups = rows.group_by("key", use_threads=False).aggregate([("id", "first"), ("label", "distinct")])
    lists = groups["label_distinct"].combine_chunks()
    return as_text(groups["id_first"]), joined(lists), int((np.asarray(pc.list_value_length(lists)) > 1).sum())


def _by_id(table: Table, ids_at: int, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """An id may have a row for each of its labels."""
    ids, task = own_ids(table, ids_at), table.options.task
    if not (again := repeated(ids)).any() or task in ("classes", "regression"):
        return distinct_ids(table, ids_at) if again.any() else ids, cells
    merged, labels, several = _gathered(ids, cells)
    are_amounts = words.matches(cells, FRACTION).any() or count_distinct(cells) > 0.75 * len(cells)
    if task or (is_no_slip(several, len(merged)) and not are_amounts):
        return merged, labels
    cause = f"the id {ids.filter(again)[0].as_py()!r} has a row already: a mistake, or a node with several labels"
    raise table.error(
        again, f"{cause}, or column {table.listing([ids_at])} holds no ids", "task=multi-label", "id=NAME"
    )


def label_values(table: Table, ids_at: int | None, columns: list[int]) -> tuple[pa.Array | None, Any]:
    """The ids, and for each a text or a row of a matrix."""
    if len(columns) == 1:
        matrix = _vectors(table, columns[0])
    elif table.options.task != "multi-label" or are_yes_or_no(table, columns):
        matrix = np.stack([_amounts(table, at, _present_cells(table, at)) for at in columns], 1)
    else:
        matrix = None
    if matrix is not None:
        return None if ids_at is None else distinct_ids(table, ids_at), matrix
    cells = label_texts(table, columns[0])
    if len(columns) > 1:  # A column for each node's first label, one for its second, and so on.
        between = pa.scalar(BETWEEN_LABELS, pa.large_string())
        cells = pc.binary_join_element_wise(
            *(label_texts(table, at) for at in columns), between, null_handling="replace"
        )
    return (None, cells) if ids_at is None else _by_id(table, ids_at, cells)
