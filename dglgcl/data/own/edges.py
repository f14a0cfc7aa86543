"""A table as an edge list."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text, numbered, packed, places
from dglgcl.data.assembly import Arrays, graph_arrays

from . import words
from .numbers import numbers
from .table import Table

_ABOUT_A_NODE = r"(?:(?i:.*[ _](?:id|name))|.*[a-z](?:Id|ID))"
_PAIR = re.compile(rf"(?i:(\D{{3,}})1\n\1[2]|(\D{{2,}}[_ ])(a\n\2b|x\n\2y))|{_ABOUT_A_NODE}\n{_ABOUT_A_NODE}")
"""Two names such as protein1 and protein2, or user_id and friend_id, on two lines."""


def _share_ids(table: Table, ends: list[int]) -> bool:
    return bool(pc.any(pc.is_in(table.text(ends[0]), table.text(ends[1]), skip_nulls=True)).as_py())


def _ends(table: Table) -> list[int]:
    options, named = table.options, words.names_edges(table.names or [])
    asked = ((options.source, words.SOURCE), (options.target, words.TARGET))
    found = [table.chosen(option) if option else table.named(wanted) if named else None for option, wanted in asked]
    others = sorted({*range(table.width)} - {*found, table.named(words.WEIGHT), table.named(words.INDEX)})
    if not named and table.width > 2:  # Edges may have ids of their own.
        others = [at for at in others if at != table.named(["id"]) or not table.is_distinct(at)]
    ends = [others.pop(0) if end is None else end for end in found if end is not None or others]
    if len(set(ends)) < 2:
        cause = f"it needs two columns of ids, and has {table.listing(range(table.width))}"
        raise options.ask(table.path, cause, "separator=", "source=NAME and target=NAME")
    if named and others and not (options.source or options.target):
        # Beside other columns, start and end may be years, and target may be a label.
        kinds, lead = {table.kind(at) for at in ends}, max(ends) < min(others)
        vague = words.word(table.name(ends[0])) in words.VAGUE_ENDS and "text" not in kinds
        if (vague and (not lead or "real" in kinds)) or (
            (vague or len(kinds) > lead + 1) and not _share_ids(table, ends)
        ):
            cause = f"the columns {table.listing(ends)} may be the ends of edges, or values"
            raise options.ask(table.path, cause, "kind=features", f"source=NAME and {options.flag('target=NAME')}")
    return ends


def _starts_with_header(table: Table, known: pa.Array | None) -> bool:
    """Where the ids are names, a header looks like an edge between two nodes that have no other."""
    first, ends = table.first_row(), _ends(table)
    pair = [first[at] for at in ends]
    if not first[0] and table.width > 2 and table.kind(0, 1) == "whole":
        return True
    recurs = any(pc.any(pc.is_in(table.text(at)[1:], as_text(pair))).as_py() for at in ends)
    if recurs or len(table) == 1 or any(map(words.is_number, first)) or not all(pair):
        return False
    if known is not None:
        return bool((places(as_text(pair), known) < 0).all())
    like_ids = re.sub(r"[0-9]+", "0", pair[0]) in {re.sub(r"[0-9]+", "0", cell) for cell in table.sample(ends[0], 1)}
    if like_ids == bool(_PAIR.fullmatch("\n".join(pair)) or words.position(first[2:], words.WEIGHT) is not None):
        raise table.ask_about_header(f"{pair[0]!r} and {pair[1]!r} are in no other row")
    return not like_ids


def holds_edges(table: Table) -> bool:
    """Or else features."""
    options = table.options
    if options.kind or options.source or options.target or options.weight or options.id:
        return options.kind == "edges" if options.kind else not options.id
    table.settle_header()
    names = [name for name in table.names or [] if words.word(name) not in words.INDEX]
    paired, width = _PAIR.fullmatch("\n".join(names[:2])), table.width - (table.named(words.INDEX) is not None)
    if (named := words.names_edges(names) or table.width < 2) or (table.named(words.ID) is not None and not paired):
        return named
    ends = _ends(table)
    first, second = (table.kind(at) for at in ends)
    shared, repeats = _share_ids(table, ends), not table.is_distinct(ends[0])
    if "real" in (first, second):
        edges, features = False, not (width == 2 and shared and first == second and not names)
    else:
        short = width <= 4 and bool(paired or (shared and not names and (repeats or width == 3)))
        edges = width == 2 or short or table.named(words.WEIGHT) == 2 or ((shared or repeats) and first != "whole")
        features = second == "whole" and (first != "whole" or width > 8)
    if not (edges or features):
        raise table.error(0, "these rows may be edges or features", "kind=edges", "kind=features")
    return edges


def _refuse_lookalikes(table: Table, ends: list[int], ids: pa.Array) -> None:
    samples, names = [table.sample(at) for at in ends], [table.name(at) for at in ends]
    if table.width == len(table) > 2 and {*samples[0], *samples[1]} <= {"0", "1"}:
        raise table.error(0, "this is an adjacency matrix, so save it as .npy", "kind=edges")
    unnamed = table.names is None and not table.options.source
    if unnamed and table.width > 2 and len(table) > 3 and table.counts_rows(0) and table.kind(2) == table.kind(1):
        raise table.error(0, "column 1 may hold sources or row numbers", "source=1", "source=2 and target=3")
    pointed = {all(re.fullmatch(r"[0-9]+\.0", cell) for cell in cells) for cells in samples}
    if len(pointed) == 2 and table.kind(ends[0]) == table.kind(ends[1]):
        raise table.error(0, "one column has ids like 7 and the other like 7.0, which differ; write both alike")
    guessed = table.names and table.separator and table.options.header is None and not words.is_number(names[0])
    if guessed and places(as_text(names), ids).max() >= 0:
        raise table.ask_about_header(f"{names[0]!r} or {names[1]!r}, above this row, is a node too")


def read_edges(table: Table, known: pa.Array | None) -> Arrays:
    """`known` has the ids of a feature table."""
    table.settle_header(lambda: _starts_with_header(table, known))
    ends, options = _ends(table), table.options
    ids, nodes = numbered(pa.chunked_array([table.ids(at) for at in ends]))
    _refuse_lookalikes(table, ends, ids)
    by_place = table.names is None and table.width > 2 and 2 not in ends and table.kind(2) != "text"
    weight = table.chosen(options.weight) if options.weight else 2 if by_place else table.named(words.WEIGHT)
    weights, pairs = None if weight is None else numbers(table, [weight], "weight=none")[:, 0], nodes.reshape(2, -1)
    if weights is not None and weights.min() < 0:
        raise table.error(weights < 0, "a weight must not be negative", "weight=none")
    unused, void = sorted({*range(table.width)} - {*ends, weight}), int(((pairs[0] == pairs[1]) | (weights == 0)).sum())
    note = f"{table.path.name}: edges between columns {table.listing(ends)}, "
    note += "without weights" if weight is None else f"weighted by {table.listing([weight])}"
    note += f"; not used: {table.listing(unused)}" * bool(unused) + f"; {void:,} rows are loops or weigh 0" * bool(void)
    return graph_arrays(pairs, len(ids), weights) | packed("node_names", ids) | packed("notes", [note, table.account()])
