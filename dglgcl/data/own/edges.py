"""A table as an edge list."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..dataset import Arrays, graph_arrays
from ..naming import numbered, packed, places
from . import words
from .numbers import numbers
from .table import Table

_ABOUT_NODES = re.compile(r"(?i:.*[ _](id|name))|.*[a-z](Id|ID)")


def _name_a_pair(first: str, second: str) -> bool:
    """As protein1 and protein2 do, or user_id and friend_id."""
    stem = first[:-1] if second.startswith(first[:-1]) else ""
    endings = (first[len(stem) :].lower(), second[len(stem) :].lower())
    by_ending = endings == ("1", "2") or (endings in (("a", "b"), ("x", "y")) and stem[-1:] in ("_", " "))
    by_words = all(map(_ABOUT_NODES.fullmatch, (first, second)))
    return by_words or (by_ending and len(stem) > 2 and not any(map(str.isdigit, stem)))


def _ends(table: Table) -> tuple[int, int]:
    options = table.options
    source, target = (
        table.chosen(option) if option else table.named(wanted) if words.names_edges(table.names or []) else None
        for option, wanted in ((options.source, words.SOURCE), (options.target, words.TARGET))
    )
    unsuited = {source, target, table.named(words.WEIGHT), table.named(words.INDEX)}
    if table.width > 2 and (own_id := table.named(["id"])) is not None and table.is_distinct(own_id):
        unsuited.add(own_id)
    others = [at for at in range(table.width) if at not in unsuited]
    ends = [others.pop(0) if end is None and others else end for end in (source, target)]
    if ends[0] is None or ends[1] is None or ends[0] == ends[1]:
        raise InputError(
            f"{table.path} needs two columns of ids, and has {table.listing(range(table.width))}; "
            f"see {options.flag('separator=', 'source=NAME')} and target=NAME"
        )
    return ends[0], ends[1]


def _starts_with_header(table: Table, known: pa.Array | None) -> bool:
    """Where the ids are names, a header looks like an edge between two nodes that have no other."""
    first, ends = table.first_row(), _ends(table)
    pair = [first[at] for at in ends]
    if not first[0] and table.width > 2 and table.kind(0, 1) == "whole":
        return True
    recurs = any(pc.any(pc.is_in(table.text(at)[1:], pa.array(pair))).as_py() for at in ends)
    if recurs or len(table) == 1 or any(map(words.is_number, first)) or not all(pair):
        return False
    if known is not None:
        return bool((places(pa.array(pair, pa.large_string()), known) < 0).all())
    alike = re.sub(r"[0-9]+", "0", pair[0]) in {re.sub(r"[0-9]+", "0", cell) for cell in table.sample(ends[0], 1)}
    if alike or _name_a_pair(*pair) or words.position(first[2:], words.WEIGHT) is not None:
        return not alike
    flag = table.options.flag("header=yes", "header=no")
    raise table.error(
        0, f"{pair[0]!r} and {pair[1]!r} are in no other row, so they may be a header or an edge; add {flag}"
    )


def holds_edges(table: Table) -> bool:
    """Or else features."""
    options = table.options
    if options.kind or options.source or options.target or options.weight or options.id:
        return options.kind == "edges" if options.kind else not options.id
    table.settle_header()
    names = [name for name in table.names or [] if words.word(name) not in words.INDEX]
    if words.names_edges(names) or table.width < 2:
        return True
    if len(names) > 1 and _name_a_pair(*names[:2]) and words.word(names[0]) not in words.ID and table.width <= 4:
        return table.kind(_ends(table)[1]) != "real"
    if table.named(words.ID) is not None and sum(bool(_ABOUT_NODES.fullmatch(name)) for name in names) < 2:
        return False
    first, second = _ends(table)
    kinds = table.kind(first), table.kind(second)
    narrow, both = (
        table.width - (table.named(words.INDEX) is not None) == 2,
        set(table.sample(first)) & set(table.sample(second)),
    )
    doubt = table.options.flag("kind=edges", "kind=features")
    if "real" in kinds and narrow and 2 * len(both) >= len(set(table.sample(second))):
        raise table.error(0, f"these numbers may be ids or features; add {doubt}")
    if "real" in kinds or narrow:
        return "real" not in kinds
    repeats, shared = not table.is_distinct(first), bool(both)
    if kinds[1] != "whole" and (repeats or shared):
        return True
    if kinds[1] == "whole" and (kinds[0] != "whole" or table.width > 8):
        return repeats and kinds[0] != "whole"
    if table.named(words.WEIGHT) == 2 or (not names and table.width <= 4 and shared and (repeats or table.width == 3)):
        return True
    raise table.error(0, f"these rows may be edges or features; add {doubt}")


def _refuse_lookalikes(table: Table, ends: tuple[int, int]) -> None:
    flag, samples = table.options.flag, [table.sample(at) for at in ends]
    if table.width == len(table) > 2 and {*samples[0], *samples[1]} <= {"0", "1"}:
        raise table.error(0, f"this is an adjacency matrix; save it as .npy, and add {flag('kind=edges')}")
    unnamed = table.names is None and not table.options.source
    if unnamed and table.width > 2 and len(table) > 3 and table.counts_rows(0) and table.kind(2) == table.kind(1):
        raise table.error(
            0, f"column 1 may hold sources or row numbers; add {flag('source=1')}, or source=2 and target=3"
        )
    if sorted(all(re.fullmatch(r"[0-9]+\.0", cell) for cell in cells) for cells in samples) == [
        False,
        True,
    ] and table.kind(ends[0]) == table.kind(ends[1]):
        raise table.error(
            0, "one column has ids like 7 and the other like 7.0, which are different nodes; write both alike"
        )


def read_edges(table: Table, known: pa.Array | None) -> Arrays:
    """`known` has the ids of a feature table."""
    table.settle_header(lambda: _starts_with_header(table, known))
    ends, options = _ends(table), table.options
    both_ends = pa.chunked_array([table.ids(at) for at in ends])
    _refuse_lookalikes(table, ends)
    by_place = table.names is None and table.width > 2 and 2 not in ends and table.kind(2) != "text"
    weight = table.chosen(options.weight) if options.weight else 2 if by_place else table.named(words.WEIGHT)
    ids, nodes = numbered(both_ends)
    weights = None if weight is None else numbers(table, [weight], "weight=none")[:, 0]
    if weights is not None and weights.min() < 0:
        raise table.error(
            weights < 0, f"a weight must not be negative; to ignore them, add {options.flag('weight=none')}"
        )
    unused = [at for at in range(table.width) if at not in (*ends, weight)]
    note = f"{table.path.name}: edges between columns {table.listing(ends)}, "
    note += "without weights" if weight is None else f"weighted by {table.listing([weight])}"
    note += f"; not used: {table.listing(unused)}" * bool(unused)
    return graph_arrays(nodes.reshape(2, -1), len(ids), weights) | packed("node_names", ids) | packed("notes", [note])
