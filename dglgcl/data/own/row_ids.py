"""Whose each row of a table is."""

import pyarrow as pa

from dglgcl._inputs import repeated

from . import words
from .table import Table


def id_column(table: Table, taken: int | None = None) -> int | None:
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


def own_ids(table: Table, at: int) -> pa.Array:
    """As the graph has them."""
    return table.ids(at)


def distinct_ids(table: Table, at: int) -> pa.Array:
    if (again := repeated(ids := own_ids(table, at))).any():
        cause = (
            f"the id {ids.filter(again)[0].as_py()!r} has a row already, or column {table.listing([at])} holds no ids"
        )
        raise table.error(again, cause, "id=NAME", "id=none")
    return ids
