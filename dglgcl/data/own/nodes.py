"""Tables with a row for each node: features, or one column of labels or of a split."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text, packed, places, repeated
from dglgcl.data.dataset import Arrays

from . import words
from .numbers import numbers
from .table import Table

_TOTALS = ("total", "totals", "sum", "grandtotal")


def _id_column(table: Table, taken: int | None = None) -> int | None:
    if table.options.id or table.width == 1:
        return table.chosen(table.options.id or "none")
    if (named := table.named(words.PLAIN_ID)) not in (None, taken):
        return named
    index, never = table.named(words.INDEX), {None, taken, table.named(words.LABEL), table.named(words.SPLIT[:1])}
    by_name = [at for at, name in enumerate(table.names or []) if words.ID_OF_SOMETHING.fullmatch(name)]
    first, numbers_rows = int(index == 0), index is not None and table.counts_rows(index)
    text = next((at for at in range(table.width) if at not in never and table.kind(at) == "text"), None)
    for at in [*by_name, table.named(words.ID), None if numbers_rows else index, first, text, index]:
        if at is not None and at not in never and table.kind(at) != "real" and table.is_distinct(at):
            if numbers_rows and at == first and at not in by_name and table.kind(at) == "whole":
                cause = f"the ids may be in column {table.listing([at])}, or be the row numbers"
                raise table.error(0, cause, f"id={table.name(at)}", f"id={(index or 0) + 1}")
            return at
    return first if first not in never and table.kind(first) in ("text", "mixed") else table.named(words.ID)


def _distinct_ids(table: Table, at: int) -> pa.Array:
    if (again := repeated(ids := table.ids(at))).any():
        cause = (
            f"the id {ids.filter(again)[0].as_py()!r} has a row already, or column {table.listing([at])} holds no ids"
        )
        raise table.error(again, cause, "id=NAME", "id=none")
    return ids


def read_features(table: Table) -> Arrays:
    """A column that is named like a label or a split is never a feature, or it would leak into training."""
    table.settle_header()
    options, names = table.options, table.names or []
    counting = not names and table.starts_by_counting() and words.is_number(table.first_row()[0])
    if counting and options.header is None and not table.counts_rows(0):
        raise table.ask_about_header("pandas names columns 0, 1 and so on")
    label_words = words.LABEL[: -1 if table.named(["x"]) is not None else None]
    ids_at, label, barred = _id_column(table), table.named(label_words), (*label_words, "split", *words.INDEX[1:])
    spared = {ids_at, *map(table.chosen, options.ignore), None if options.id == "none" else table.named(words.PLAIN_ID)}
    spared |= {at for at, name in enumerate(names) if not name or name in options.ignore or words.word(name) in barred}
    if not (used := [at for at in range(table.width) if at not in spared and table.kind(at) != "text"]):
        raise table.error(0, f"there is no column of numbers for features, only {table.listing(range(table.width))}")
    arrays = {} if ids_at is None else packed("node_names", ids := _distinct_ids(table, ids_at))
    arrays["features"] = features = numbers(table, used, "ignore={}")
    last, may_total = features[-1], ids_at is not None and words.word(ids[-1].as_py()) in _TOTALS
    if may_total and (np.isclose(features[:-1].sum(0, dtype=np.float64), last, 0.01) & (last != 0)).any():
        raise table.error(len(table) - 1, "this row is a total, not a node; delete it")
    unused = sorted({*range(table.width)} - {ids_at, *used})
    note = f"{table.path.name}: features from columns {table.listing(used)}, "
    note += "in the order of the rows" if ids_at is None else f"ids from {table.listing([ids_at])}"
    note += f"; not features: {table.listing(unused)}" * bool(unused)
    classes = 0 if label is None or table.kind(label) == "real" else pc.count_distinct(table.text(label)).as_py()
    if label is not None and 2 <= classes <= len(table) / 2:
        arrays |= packed("label_texts", label_texts(table, label))
        note += f"; labels from {table.listing([label])}"
    header = [names[at] for at in used if names for _ in range(np.size(table.columns[at][0].as_py()))]
    return arrays | packed("notes", [note, table.account()]) | packed("feature_names", header)


def label_texts(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Among names, NA or unknown may be one."""
    cells = pc.if_else(pc.equal(table.text(at), ""), None, table.text(at))
    marks = words.flags(pc.is_in(pc.utf8_lower(cells), words.NO_LABEL)) & (table.options.unknown is None)
    if marks.any() and not words.may_be_numbers(cells.filter(~marks)).all():
        cell = cells.filter(marks)[0].as_py()
        raise table.error(marks, f"{cell!r} may be a missing label or a class", f"unknown={cell}", "unknown=nothing")
    return pc.if_else(marks, None, cells)


def read_column(table: Table, wanted: Sequence[str], nodes: pa.Array) -> tuple[pa.Array | None, int]:
    """The ids, if there are any, and the place of the one column that the table is for."""

    def starts_with_no_node() -> bool:
        first, counting = table.first_row(), table.starts_by_counting()
        if table.width > 1:
            return not any(map(words.is_number, first)) and bool((places(as_text(first), nodes) < 0).all())
        if counting and len(table) > len(nodes) + 1:
            raise table.ask_about_header("pandas names a column 0")
        return len(table) == len(nodes) + 1 and (counting or first[0] not in table.sample(0, 1))

    table.settle_header(starts_with_no_node)
    options = table.options
    if table.width == 1 and table.gaps().any() and not (table.names and len(table) == len(nodes)):
        raise table.error(table.gaps(), 'the empty line below may be a missing value; write "" there, or delete it')
    ids_at = _id_column(table, at := table.chosen(options.column) if options.column else table.named(wanted))
    if ids_at is None and table.width == 2 and not options.id and None in map(table.named, (words.LABEL, words.SPLIT)):
        ids_at = 1 if at == 0 else 0
    others = sorted({*range(table.width)} - {ids_at, table.named(words.INDEX), table.named(words.LABEL + words.SPLIT)})
    if at is not None and not options.column and others and len(table) > 2 and table.is_distinct(at):
        others, at = [at, *others], None  # Gephi's Label is a name to display.
    if at is None and len(others) != 1:
        cause = f"any of the columns {table.listing(others)}" if others else "no column"
        raise table.error(0, f"{cause} may hold the {options.role}", "column=NAME")
    return None if ids_at is None else _distinct_ids(table, ids_at), others[0] if at is None else at
