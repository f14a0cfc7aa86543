"""Which columns of a table hold the ids, and which the labels or the split."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text, places

from . import words
from .label_cells import as_lists, count_distinct
from .row_ids import id_column
from .table import Table

_YES_OR_NO = r"(?i)^([01]([.,]0*)?(e\+?0+)?|true|false)$"
_DATE = r"^([0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})($|[ T])"


def is_nested(table: Table, at: int) -> bool:
    return pa.types.is_nested(table.columns[at].type)


def _cells(table: Table, at: int) -> pa.Array:
    """Those that are not missing."""
    cells = table.text(at).drop_null()
    return cells.filter(pc.invert(pc.is_in(pc.utf8_lower(cells), words.NO_LABEL)))


def are_yes_or_no(table: Table, columns: Sequence[int]) -> bool:
    """Nearly all of each one's cells. Reading them as numbers then names a stray one."""
    found = (not is_nested(table, at) and words.matches(_cells(table, at), _YES_OR_NO) for at in columns)
    return all(np.sum(mask) >= 0.9 * np.size(mask) for mask in found)


def _may_be_labels(table: Table, at: int) -> bool:
    """Free text, dates, vectors and the nodes' types are none."""
    if is_nested(table, at):
        return not pa.types.is_floating(getattr(table.columns[at].type, "value_type", pa.float32()))
    if table.kind(at) != "text":
        return True
    cells = _cells(table, at)
    if words.matches(cells, _DATE).all() or {*cells.unique()[:2000].to_pylist()} <= {*table.options.node_types}:
        return False
    return count_distinct(cells) <= max(len(cells) / 2, 2) or as_lists(cells, None) is not None


def _settle_header(table: Table, nodes: pa.Array) -> None:
    def starts_with_no_node() -> bool:
        first, counting = table.first_row(), table.starts_by_counting()
        if table.width > 1:
            return not any(map(words.is_number, first)) and bool((places(as_text(first), nodes) < 0).all())
        if counting and len(table) > len(nodes) + 1:
            raise table.ask_about_header("pandas names a column 0")
        return len(table) == len(nodes) + 1 and (counting or first[0] not in table.sample(0, 1))

    table.settle_header(starts_with_no_node)
    if table.width == 1 and table.gaps().any() and not (table.names and len(table) == len(nodes)):
        raise table.error(table.gaps(), 'the empty line below may be a missing value; write "" there, or delete it')


def find_columns(table: Table, wanted: Sequence[str], nodes: pa.Array) -> tuple[int | None, list[int]]:
    """The place of the ids, if there are any, and of what the table is for. Only labels may take several columns."""
    _settle_header(table, nodes)
    options, every = table.options, range(table.width)
    are_labels, told = options.role == "labels", options.column or ""
    names = told.split(",") if are_labels and told not in (table.names or ()) else [told]
    chosen = [table.chosen(name.strip()) for name in names] if told else [table.named(wanted)]
    ids_at = id_column(table, at := chosen[0])
    if ids_at is None and table.width == 2 and not options.id and None in map(table.named, (words.LABEL, words.SPLIT)):
        ids_at = None if len(table) > 2 and at is None and are_yes_or_no(table, every) else int(at == 0)
    if told and at is not None:
        return ids_at, [one for one in chosen if one is not None]
    never = {ids_at, *map(table.named, (words.INDEX, words.LABEL, words.SPLIT))}
    others = sorted({*every} - never - {table.named(words.PLAIN_ID) if table.width == 1 else None})
    if at is not None:
        is_name = not is_nested(table, at) and len(table) > 2 and table.is_distinct(at)  # As Gephi's Label is.
        is_name = is_name and (table.kind(at) == "text" or table.text(at).equals(table.text(ids_at or 0)))
        if not (others and is_name):
            return ids_at, [at]
        others = [at, *others]
    elif are_labels and len(others) > 1:
        others = [one for one in others if _may_be_labels(table, one)] or others
        if options.task == "multi-label" or (options.task != "regression" and are_yes_or_no(table, others)):
            return ids_at, others
    if len(others) != 1:
        cause = f"any of the columns {table.listing(others)}" if others else "no column"
        several = ["task=multi-label"] if are_labels and others else []
        raise table.error(0, f"{cause} may hold the {options.role}", "column=NAME", *several)
    return ids_at, others
