"""The relations, signs and direction of edges."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dglgcl._inputs import numbered
from dglgcl.data.assembly import UNNAMED_RELATION, Relations

from . import words
from .table import Table

_ROWS = 50_000
_DIRECTIONS = {"directed": True, "undirected": False}


def _values(table: Table, at: int) -> set[str]:
    """Of rows from all over the table, as files are often sorted."""
    rows = np.arange(0, len(table), len(table) // _ROWS + 1)
    return set(map(str, table.columns[at].take(rows).drop_null().unique().to_pylist()))


def _are_few(table: Table, at: int) -> bool:
    values = _values(table, at)
    return 0 < 2 * len(values) <= min(len(table), _ROWS) + 1 and not all(map(words.is_time, values))


def _in_the_middle(table: Table, columns: list[int], may_ask: bool) -> bool:
    """In a triple, the heads are tails too, and the relations are neither."""
    kinds = [table.kind(at) for at in columns]
    if kinds[1] != "text" or (kinds[2] != "text" and (kinds[0] == "text" or kinds[2] == "real")):
        return False
    heads, middles, tails = (_values(table, at) for at in columns)
    as_pairs, as_triples = len(heads & middles), len(heads & tails)
    if as_pairs > as_triples or all(map(words.is_time, tails)):
        return False
    fewer = len(middles) < len(tails)
    # Counts and ratings overlap with numbered ids by chance.
    like_ids = kinds[2] == "text" or (fewer and len(heads) <= 3 * len(tails) and not table.is_distinct(columns[0]))
    if as_triples > as_pairs and like_ids:
        return True
    if may_ask and (fewer or len(middles) == len(tails) < len(table)) and (as_triples or kinds[2] == "text"):
        cause = f"column {table.listing(columns[1:2])} may hold relations or nodes"
        raise table.error(0, cause, *(f"relation={table.name(at)}" for at in columns[1:]), "relation=none")
    return False


def _stated_direction(table: Table, at: int) -> bool | None:
    """Gephi's column Type holds Directed or Undirected."""
    found = {_DIRECTIONS.get(value.lower()) for value in _values(table, at)}
    return None if None in found or not found else any(found)


def relation_column(table: Table) -> int | None:
    options = table.options
    if options.relation:
        return table.chosen(options.relation)
    taken = {table.chosen(name) for name in (options.source, options.target, options.weight) if name}
    free = [at for at in range(table.width) if at != table.named(words.INDEX)]
    if len(free) < 3:
        return None
    by_place = not (options.source or options.target or words.names_edges(table.names or []))
    named = {at: name for name in (*words.RELATION, *words.VAGUE_RELATION) if (at := table.named([name])) is not None}
    usable = [at for at in named if at not in taken and table.kind(at) != "real"]
    if usable and named[usable[0]] in words.RELATION:
        return usable[0]
    if by_place and not taken & {*free[:3]} and _in_the_middle(table, free[:3], not table.names or free[1] in named):
        return free[1]
    if not table.names and 2 not in taken and table.kind(2) == "text":
        usable = [2]
    usable = [at for at in usable if not (by_place and at in free[:2]) and _stated_direction(table, at) is None]
    return next((at for at in usable if _are_few(table, at)), None)


def konect_words(table: Table) -> tuple[str, ...]:
    """KONECT's first line says bip, sym or asym, and what the third column is."""
    found = not table.options.is_literal and re.match(r"%\s*(bip|sym|asym)\b\s*(\w*)", table.first_line)
    return found.groups() if found else ()


def stated_direction(table: Table) -> bool | None:
    if konect := konect_words(table):
        return {"sym": False, "asym": True}.get(konect[0])
    return None if (at := table.named(["type"])) is None else _stated_direction(table, at)


def relations_in(table: Table, at: int | None, weights: NDArray[Any] | None) -> Relations | None:
    """A sign is a relation, or splits each one in two."""
    numbers, names = np.zeros(len(table), np.int32), [""]
    if at is not None:
        cells = table.text(at).fill_null("")
        distinct, numbers = numbered(pc.if_else(pc.equal(cells, ""), UNNAMED_RELATION, cells))
        names = distinct.to_pylist()
    if weights is None or weights.min() >= 0:
        return None if at is None else (numbers, names)
    signed = [f"{sign} {name}".strip() for name in names for sign in ("negative", "positive")]
    return 2 * numbers + (weights > 0), signed
