"""A table as an edge list."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dglgcl._inputs import as_text, numbered, packed, places, with_type
from dglgcl.data.assembly import Arrays, edge_arrays, node_type_arrays

from . import words
from .end_types import end_types, kept_apart, names_two_kinds, typed_sides
from .numbers import numbers
from .relations import konect_words, relation_column, relations_in, stated_direction
from .table import Table

_ABOUT_A_NODE = r"(?:(?i:.*[ _](?:id|name))|.*[a-z](?:Id|ID))"
_PAIR = re.compile(rf"(?i:(\D{{3,}})1\n\1[2]|(\D{{2,}}[_ ])(a\n\2b|x\n\2y))|{_ABOUT_A_NODE}\n{_ABOUT_A_NODE}")
"""Two names such as protein1 and protein2, or user_id and friend_id, on two lines."""
_NEGATIVE = "^([-\u2212(][0.,]*[1-9][0-9.,]*([eE][-+]?[0-9]+)?[)]?|[0-9.,]+-)$"
"""Also as accountants and typesetters write it, which is then refused, not passed over."""
_ABOUT_AN_EDGE = (*words.SIGNED, "time", "timestamp", "date")


def _share_ids(table: Table, ends: list[int]) -> bool:
    return bool(pc.any(pc.is_in(table.text(ends[0]), table.text(ends[1]), skip_nulls=True)).as_py())


def _ends(table: Table, relation: int | None) -> list[int]:
    options, named = table.options, words.names_edges(table.names or [])
    asked = ((options.source, words.SOURCE), (options.target, words.TARGET))
    found = [table.chosen(option) if option else table.named(wanted) if named else None for option, wanted in asked]
    for at, side in enumerate(typed_sides(table) or ()):
        found[at] = table.named([f"{side}id", side, f"{side}name"]) if found[at] is None else found[at]
    others = sorted({*range(table.width)} - {*found, relation, table.named(words.WEIGHT), table.named(words.INDEX)})
    if not named and table.width > 2:  # Edges may have ids of their own.
        others = [at for at in others if at != table.named(["id"]) or not table.is_distinct(at)]
    things = [at for at in others if words.word(table.name(at)) not in _ABOUT_AN_EDGE]
    if not (named or options.is_literal) and names_two_kinds([table.name(at) for at in things[:2]]):
        others = things
    ends = [others.pop(0) if end is None else end for end in found if end is not None or others]
    if len({*ends} - {relation}) < 2:
        cause = f"it needs two columns of ids, and has {table.listing(range(table.width))}"
        raise options.ask(table.path, cause, "separator=", "source=NAME and target=NAME")
    if named and others and not (options.source or options.target or typed_sides(table)):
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
    first, ends = table.first_row(), _ends(table, relation_column(table))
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


def settle_typed_header(table: Table) -> None:
    """Above text, a row is a header if it names a relation or two kinds of node, and no other row does."""
    first = table.first_row() if table.names is None and not table.options.is_literal else []
    named = words.position(first, words.RELATION) is not None or names_two_kinds(first[:2])
    if named and not any(map(words.is_number, first)):
        table.settle_header(lambda: not any(cell in table.sample(at, 1) for at, cell in enumerate(first)))


def refuse_neighbour_lists(table: Table) -> None:
    options = table.options
    if options.kind or options.source or options.weight or options.relation or options.id or table.width < 3:
        return
    if table.names or not table.columns[-1].null_count or table.has_evident_header() or konect_words(table):
        return
    if table.is_distinct(0) and _share_ids(table, [0, 2]) and table.kind(2) != "real":
        cause = "the rows differ in length, as lists of neighbours do"
        short = words.flags(table.columns[-1].is_null())
        raise table.error(short, cause, "kind=adjacency", "kind=edges", "kind=features")


def holds_edges(table: Table) -> bool:
    """Or else features."""
    options = table.options
    if options.kind or options.source or options.target or options.weight or options.id:
        return options.kind == "edges" if options.kind else not options.id
    table.settle_header()
    if options.bipartite or options.directed or options.relation not in (None, "none"):
        return True
    if konect_words(table) or typed_sides(table):
        return True
    names = [name for name in table.names or [] if words.word(name) not in words.INDEX]
    paired, width = _PAIR.fullmatch("\n".join(names[:2])), table.width - (table.named(words.INDEX) is not None)
    if (named := words.names_edges(names) or table.width < 2) or (table.named(words.ID) is not None and not paired):
        return named
    relation = relation_column(table) if table.width <= 5 else None  # In a wider table it may be a feature.
    ends = _ends(table, relation)
    first, second = (table.kind(at) for at in ends)
    if paired and width <= 4 and "real" not in (first, second):
        return True
    shared, repeats = _share_ids(table, ends), not table.is_distinct(ends[0])
    if "real" in (first, second):
        edges, features = False, not (width == 2 and shared and first == second and not names)
    else:
        short = width <= 4 and shared and not names and (repeats or width == 3)
        edges = width == 2 or short or table.named(words.WEIGHT) == 2 or ((shared or repeats) and first != "whole")
        two_kinds = repeats and not options.is_literal and names_two_kinds([table.name(at) for at in ends])
        edges = edges or two_kinds or (shared and repeats and relation is not None)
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


def _weights(table: Table, taken: set[int | None]) -> tuple[int | None, NDArray[Any] | None]:
    """The column, and its values. Negative ones are signs, unless relations are off."""
    options, at = table.options, table.named(words.WEIGHT)
    if options.weight:
        at = table.chosen(options.weight)
    elif "dynamic" in konect_words(table):
        raise table.error(0, "its third column adds and removes edges, and is no weight", "weight=none")
    elif table.names is None and table.width > 2 and 2 not in taken and table.kind(2) != "text":
        at = 2 if options.is_literal or not table.holds_times(2) else None
    elif options.relation != "none" and (sign := table.named(words.SIGNED)) is not None and sign not in taken:
        signed = not pa.types.is_nested(table.columns[sign].type) and words.matches(table.text(sign), _NEGATIVE).any()
        if signed and at is not None and words.word(table.name(sign)) == "sign":
            weights, signs = numbers(table, [at, sign], "relation=none").T
            return at, np.abs(weights) * np.sign(signs)
        at = sign if signed and at is None else at
    if at is None:
        return None, None
    weights = numbers(table, [at], "weight=none")[:, 0]
    if options.relation == "none" and weights.min() < 0:
        raise table.error(weights < 0, "without relations, a weight must not be negative", "weight=none")
    return at, weights


def _listed(names: Any) -> str:
    return ", ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)


def read_edges(
    table: Table,
    known: pa.Array | None = None,
    *,
    alone: pa.Array | None = None,
    directed: bool | None = None,
    account: str | None = None,
) -> Arrays:
    """`known` has the ids of a feature table. The rest is what a format states: further nodes, direction and size."""
    table.settle_header(lambda: _starts_with_header(table, known))
    ends, options = _ends(table, relation := relation_column(table)), table.options
    ids, nodes = numbered(pa.chunked_array([*map(table.ids, ends), as_text([] if alone is None else alone)]))
    _refuse_lookalikes(table, ends, ids)
    weight, weights = _weights(table, {*ends, relation})
    pairs, used, arrays = nodes[: 2 * len(table)].reshape(2, -1), {*ends, weight, relation}, {}
    notes = [f"{table.path.name}: edges between columns {table.listing(ends)}, "]
    notes[0] += "without weights" if weight is None else f"weighted by {table.listing([weight])}"
    if typed := end_types(table, ends, pairs, weights):
        types, names, columns = typed
        nodes, types, old = kept_apart(nodes, np.pad(types.ravel(), (0, len(nodes) - pairs.size)), len(ids))
        pairs, ids = nodes[: pairs.size].reshape(2, -1), with_type(as_text(names).take(types), ids.take(old))
        arrays, used = node_type_arrays(types, names), {*used, *columns}
        counts = [f"{name} ({count:,})" for name, count in zip(names, np.bincount(types), strict=True)]
        notes.append(f"node types: {_listed(counts)}")
    if relations := relations_in(table, relation, weights):
        origin = "the signs" if relation is None else f"column {table.listing([relation])}"
        notes.append(f"relations from {origin}: {_listed(relations[1])}")
    stated = (options.directed, directed, stated_direction(table), relations is not None)
    directed = next(one for one in stated if one is not None)
    arrays |= edge_arrays(pairs, len(ids), None if weights is None else np.abs(weights), relations, directed)
    void = int(((pairs[0] == pairs[1]) | (weights == 0)).sum())
    notes.append("directed" if directed else "undirected")
    if (
        not any(one is not None for one in stated[:3])
        and 1 < len(arrays.get("indices", ())) / max(1, len(table) - void) < 2
    ):
        notes[-1] += f" (some pairs are listed twice: if direction matters, add {options.flag('directed=yes')})"
    unused = sorted({*range(table.width)} - used)
    notes += [f"not used: {table.listing(unused)}"] * bool(unused)
    if 2 in unused and not table.names and table.kind(2) != "text" and table.holds_times(2):
        notes[-1] += f" (times: if they are weights, add {options.flag(f'weight={table.name(2)}')})"
    notes += [f"{void:,} rows are loops or weigh 0"] * bool(void)
    return arrays | packed("node_names", ids) | packed("notes", ["; ".join(notes), account or table.account()])
