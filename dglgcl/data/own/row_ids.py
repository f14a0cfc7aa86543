"""Whose each row of a table is."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text, places, repeated, with_type

from . import words
from .table import Table

_TYPE = ("nodetype", "ntype", "type", "kind")


def _is_prose(table: Table, at: int) -> bool:
    cells = table.sample(at)[:100]
    return table.kind(at) == "text" and sum(cell.count(" ") for cell in cells) > 5 * len(cells)


def type_column(table: Table) -> int | None:
    """One that names the graph's node types."""
    at = table.named(_TYPE) if table.options.node_types else None
    return at if at is not None and (places(table.text(at), as_text(table.options.node_types)) >= 0).all() else None


def id_column(table: Table, taken: int | None = None) -> int | None:
    if table.options.id or table.width == 1:
        return table.chosen(table.options.id or "none")
    if (named := table.named(words.PLAIN_ID)) not in (None, taken):
        return named
    index, never = table.named(words.INDEX), {None, taken, table.named(words.LABEL), table.named(words.SPLIT[:1])}
    by_name = [at for at, name in enumerate(table.names or []) if words.ID_OF_SOMETHING.fullmatch(name)]
    first, numbers_rows = int(index == 0), index is not None and table.counts_rows(index)
    never |= {at for at in range(min(table.width, 20)) if _is_prose(table, at)}
    text = next((at for at in range(table.width) if at not in never and table.kind(at) == "text"), None)
    for at in [*by_name, table.named(words.ID), None if numbers_rows else index, first, text, index]:
        if at is not None and at not in never and table.kind(at) != "real" and table.is_distinct(at):
            if numbers_rows and at == first and at not in by_name and table.kind(at) == "whole":
                cause = f"the ids may be in column {table.listing([at])}, or be the row numbers"
                raise table.error(0, cause, f"id={table.name(at)}", f"id={(index or 0) + 1}")
            return at
    return first if first not in never and table.kind(first) in ("text", "mixed") else table.named(words.ID)


def _types_named(hint: str, kinds: tuple[str, ...]) -> list[str]:
    """By whole words: userId and users_2024 name `user`, and drugbank does not name `drug`."""
    parts = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", hint))
    runs = {words.word("".join(parts[start:stop])) for stop in range(len(parts) + 1) for start in range(stop)}
    named = [kind for kind in kinds if runs & {words.word(kind) + end for end in ("", "s", "es", "id", "name")}]
    return [kind for kind in named if sum(words.word(kind) in words.word(other) for other in named) == 1]


def own_ids(table: Table, at: int) -> pa.Array:
    """With their type, if the graph has types and a column, an option, the header or the file's name tells it."""
    ids, options = table.ids(at), table.options
    if (column := type_column(table)) is not None:
        return with_type(table.text(column), ids)
    for hint in (table.name(at), table.path.name.partition(".")[0]):
        named = [] if options.type else _types_named(hint, options.node_types)
        if len(named) == 1 and not pc.all(pc.starts_with(ids, f"{named[0]}:")).as_py():
            return with_type(named[0], ids)
    return ids


def distinct_ids(table: Table, at: int) -> pa.Array:
    if (again := repeated(ids := own_ids(table, at))).any():
        cause = (
            f"the id {ids.filter(again)[0].as_py()!r} has a row already, or column {table.listing([at])} holds no ids"
        )
        raise table.error(again, cause, "id=NAME", "id=none")
    return ids
