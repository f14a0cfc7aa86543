"""A table of features, with a row for each node."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import KIND, kind_of, packed
from dglgcl._utils.node_ids import is_text
from dglgcl.data.assembly import Arrays, feature_arrays

from . import words
from .labels import label_texts
from .numbers import numbers, numbers_or_nan
from .row_ids import distinct_ids, id_column, type_column
from .table import Table

_TOTALS = ("total", "totals", "sum", "grandtotal")
_FEATURES = ("numbers", "text", "categories", "dates")


def _is_mixed(table: Table) -> bool:
    return table.options.text != ("none",)


def _named(table: Table, names: tuple[str, ...]) -> set[int | None]:
    return {table.chosen(name, table.options.is_shared) for name in names}


def _is_missing(table: Table, at: int) -> Any:
    column = table.columns[at]
    if is_text(column):
        return words.flags(pc.is_in(pc.utf8_lower(column.fill_null("")), words.MISSING_CELLS))
    return np.asarray(pc.is_null(column, nan_is_null=True))


def _numeric_columns(table: Table, used: list[int]) -> dict[int, Any]:
    """With null for an empty cell. The decimal mark is the whole table's, so they are read together."""
    columns = {at: table.columns[at] for at in used}
    plain = {at: column for at, column in columns.items() if not pa.types.is_nested(column.type)}
    for at, cells in zip(plain, numbers_or_nan(table, plain, "categories={}"), strict=True):
        column = pa.array(cells[:, 0], from_pandas=True)
        columns[at] = column.fill_null(0) if table.options.missing == "zero" else column
    return columns


def _kinds(table: Table, used: list[int]) -> dict[int, str]:
    told = dict.fromkeys(_named(table, table.options.categories), "categories")
    told |= dict.fromkeys(_named(table, table.options.text), "text")
    kinds = {}
    for at in used:
        is_numeric = table.kind(at) != "text"
        if at in told or (is_numeric and not (_is_mixed(table) and words.ID_OF_SOMETHING.fullmatch(table.name(at)))):
            kinds[at] = told.get(at, "numbers")
        else:
            kinds[at] = kind_of(pa.field(table.name(at), pa.string()), table.columns[at]) if _is_mixed(table) else ""
    return kinds


def _mixed_table(table: Table, kinds: dict[int, str]) -> pa.Table:
    """Columns of ids come along, as in a few new rows a category may look like one."""
    parsed = _numeric_columns(table, [at for at, kind in kinds.items() if kind == "numbers"])
    columns = {at: parsed.get(at, table.columns[at]) for at in kinds}
    fields = [
        pa.field(table.name(at), column.type, metadata={} if at in parsed else {KIND: kinds[at]})
        for at, column in columns.items()
    ]
    return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))


def _refuse_total(table: Table, columns: list[int]) -> None:
    for cells in numbers_or_nan(table, {at: table.columns[at] for at in columns}, "categories={}"):
        if (np.isclose(np.nansum(cells[:-1], 0, np.float64), cells[-1], 0.01) & (cells[-1] != 0)).any():
            raise table.error(len(table) - 1, "this row is a total, not a node; delete it")


def _features(table: Table, kinds: dict[int, str]) -> tuple[Any, list[str]]:
    """A matrix if every feature is a number, and else a table. Also the names of its columns."""
    used = [at for at, kind in kinds.items() if kind in _FEATURES]
    named_ids = any(kind == "ids" and table.kind(at) != "text" for at, kind in kinds.items())
    gaps = _is_mixed(table) and table.options.missing != "zero" and any(_is_missing(table, at).any() for at in used)
    if named_ids or {kinds[at] for at in used} != {"numbers"} or gaps:
        return (mixed := _mixed_table(table, kinds)), mixed.column_names
    header = [table.names[at] for at in used if table.names for _ in range(np.size(table.columns[at][0].as_py()))]
    return numbers(table, used, "ignore={}"), header


def read_features(table: Table) -> Arrays:
    """A column that is named like a label or a split is never a feature, or it would leak into training."""
    table.settle_header()
    options, names = table.options, table.names or []
    counting = not names and table.starts_by_counting() and words.is_number(table.first_row()[0])
    if counting and options.header is None and not table.counts_rows(0):
        raise table.ask_about_header("pandas names columns 0, 1 and so on")
    label_words = words.LABEL[: -1 if table.named(["x"]) is not None else None]
    ids_at, label, barred = id_column(table), table.named(label_words), (*label_words, "split", *words.INDEX[1:])
    spared = {ids_at, *_named(table, options.ignore), None if options.id == "none" else table.named(words.PLAIN_ID)}
    spared |= {at for at, name in enumerate(names) if not name or name in options.ignore or words.word(name) in barred}
    kinds = _kinds(table, [at for at in range(table.width) if at not in {*spared, type_column(table)}])
    if not (used := {at: kind for at, kind in kinds.items() if kind in _FEATURES}):
        cause = f"none of the columns {table.listing(range(table.width))} can be a feature, as ids and labels cannot"
        raise table.error(0, cause, "text=NAME", "categories=NAME")
    arrays = {} if ids_at is None else packed("node_names", ids := distinct_ids(table, ids_at))
    features, header = _features(table, kinds)
    if ids_at is not None and words.word(ids[-1].as_py()) in _TOTALS:
        _refuse_total(table, [at for at, kind in used.items() if kind == "numbers"])
    note = f"{table.path.name}: " + "; ".join(
        f"{table.listing(columns)} as {kind}"
        for kind in _FEATURES
        if (columns := [at for at in used if used[at] == kind])
    )
    note += "; in the order of the rows" if ids_at is None else f"; ids from {table.listing([ids_at])}"
    if unused := sorted({*range(table.width)} - {ids_at, *used}):
        note += f"; not features: {table.listing(unused)}"
    if label is not None and pc.count_distinct(cells := label_texts(table, label)).as_py() > 1:
        arrays |= packed("label_texts", cells)
        note += f"; labels from {table.listing([label])}"
    arrays |= packed("asked_for", [name for name in options.named_columns if table.chosen(name, True) is not None])
    arrays |= packed("notes", [note, table.account()]) | packed("feature_names", header)
    return arrays | feature_arrays(features)
