"""Tables with a row for each node: features, or one column of labels or of a split."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..dataset import Arrays
from ..naming import packed, places, repeated
from . import words
from .numbers import numbers
from .table import Table, flags

_TOTALS = ("total", "totals", "sum", "grandtotal")


def _id_column(table: Table, taken: int | None = None) -> int | None:
    if table.options.id or table.width == 1:
        return table.chosen(table.options.id or "none")
    if (named := table.named(words.PLAIN_ID)) not in (None, taken):
        return named
    index, never = table.named(words.INDEX), {None, taken, table.named(words.LABEL), table.named(words.SPLIT[:1])}
    by_name = [at for at, name in enumerate(table.names or []) if words.ID_OF_SOMETHING.fullmatch(name)]
    first, numbers_rows = int(index == 0), index is not None and table.counts_rows(index)
    texts = (at for at in range(table.width) if at not in never and table.kind(at) == "text")
    for at in chain(
        by_name, [table.named(words.ID), None if numbers_rows else index, first], islice(texts, 1), [index]
    ):
        if at is None or at in never or table.kind(at) == "real" or not table.is_distinct(at):
            continue
        if numbers_rows and at == first and at not in by_name and table.kind(at) == "whole":
            flag = table.options.flag(f"id={table.name(at)}", f"id={(index or 0) + 1}")
            raise table.error(0, f"the ids may be in column {table.listing([at])}, or be the row numbers; add {flag}")
        return at
    return first if first not in never and table.kind(first) in ("text", "mixed") else table.named(words.ID)


def _distinct_ids(table: Table, at: int) -> pa.Array:
    ids = table.ids(at)
    if (again := repeated(ids)).any():
        cause = f"the id {ids[int(again.argmax())].as_py()!r} has a row already"
        raise table.error(
            again,
            f"{cause}; if column {table.listing([at])} holds no ids, add {table.options.flag('id=NAME', 'id=none')}",
        )
    return ids


def read_features(table: Table) -> Arrays:
    """A column that is named like a label or a split is never a feature, or it would leak into training."""
    options = table.options

    def ask_about_counting() -> bool:
        if table.starts_by_counting() and words.is_number(table.first_row()[0]) and not table.counts_rows(0):
            raise table.error(
                0, f"this row may be pandas' names for columns; add {options.flag('header=yes', 'header=no')}"
            )
        return False

    table.settle_header(ask_about_counting)
    label_words = words.LABEL[: -1 if table.named(["x"]) is not None else None]
    ids_at, label, barred = _id_column(table), table.named(label_words), (*label_words, "split", *words.INDEX)
    spared = {ids_at, *map(table.chosen, options.ignore), None if options.id == "none" else table.named(words.PLAIN_ID)}
    spared |= {
        at for at, name in enumerate(table.names or []) if words.word(name) in barred and (words.word(name) or not name)
    }
    used = [at for at in range(table.width) if at not in spared and table.kind(at) != "text"]
    if not used:
        raise InputError(
            f"{table.path} has no column of numbers to use as features; it has {table.listing(range(table.width))}"
        )
    arrays = {} if ids_at is None else packed("node_names", ids := _distinct_ids(table, ids_at))
    arrays["features"] = features = numbers(table, used, "ignore={}")
    if ids_at is not None and words.word(ids[-1].as_py()) in _TOTALS:
        sums = features[:-1].sum(0, dtype=np.float64)
        if (np.isclose(sums, features[-1], 0.01) & (sums != 0)).any():
            raise table.error(len(table) - 1, "this row is a total, not a node; delete it")
    unused = sorted({*range(table.width)} - {ids_at, *used})
    note = f"{table.path.name}: features from columns {table.listing(used)}, "
    note += "in the order of the rows" if ids_at is None else f"ids from {table.listing([ids_at])}"
    note += f"; not features: {table.listing(unused)}" * bool(unused)
    classes = 0 if label is None or table.kind(label) == "real" else pc.count_distinct(table.text(label)).as_py()
    if label is not None and 2 <= classes <= len(table) / 2:
        arrays |= packed("label_texts", label_texts(table, label))
    return arrays | packed("notes", [note]) | packed("feature_names", [table.name(at) for at in used])


def label_texts(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Among names, NA may be one."""
    cells, unknown = table.text(at), table.options.unknown
    marks = flags(pc.is_in(pc.utf8_lower(cells), pa.array(words.MISSING)))
    if unknown is not None:
        marks = flags(pc.equal(cells, unknown))
    elif table.kind(at) in ("text", "mixed") and (doubtful := marks & flags(pc.not_equal(cells, ""))).any():
        cell = cells[int(doubtful.argmax())].as_py()
        flag = table.options.flag(f"unknown={cell}", "unknown=nothing")
        raise table.error(doubtful, f"{cell!r} may be a missing label or a class; add {flag}")
    return pc.if_else(marks | flags(pc.equal(cells, "")), None, cells)


def read_column(table: Table, wanted: Sequence[str], nodes: pa.Array) -> tuple[pa.Array | None, int]:
    """The ids, if there are any, and the place of the one column that the table is for."""

    def starts_with_no_node() -> bool:
        first = pa.array(table.first_row(), pa.large_string())
        if table.width == 1:
            if table.starts_by_counting() and len(table) > len(nodes) + 1:
                raise table.error(
                    0, f"this 0 may be a header or a value; add {table.options.flag('header=yes', 'header=no')}"
                )
            return len(table) == len(nodes) + 1 and (
                table.starts_by_counting() or first[0].as_py() not in table.sample(0, 1)
            )
        return not any(map(words.is_number, table.first_row())) and bool((places(first, nodes) < 0).all())

    table.settle_header(starts_with_no_node)
    options = table.options
    at = table.chosen(options.column) if options.column else table.named(wanted)
    ids_at = _id_column(table, at)
    if ids_at is None and table.width == 2 and not options.id and None in map(table.named, (words.LABEL, words.SPLIT)):
        ids_at = 1 if at == 0 else 0
    spared = {ids_at, table.named(words.INDEX), table.named(words.LABEL + words.SPLIT)}
    others = [other for other in range(table.width) if other not in spared]
    if at is None and len(texts := [other for other in others if table.kind(other) == "text"]) == 1 and len(others) > 8:
        others = texts  # A table of features that ends with its label.
    if at is not None and not options.column and others and len(table) > 2 and table.is_distinct(at):
        others, at = [at, *others], None  # Gephi's Label is a name to display.
    if at is None and len(others) != 1:
        cause = f"any of the columns {table.listing(others)}" if others else "no column"
        raise table.error(0, f"{cause} may hold the {options.role}; add {options.flag('column=NAME')}")
    return None if ids_at is None else _distinct_ids(table, ids_at), others[0] if at is None else at
