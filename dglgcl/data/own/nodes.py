"""Tables with a row for each node: features, or one column of labels or of a split."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..dataset import Arrays
from ..naming import packed, places
from . import words
from .numbers import numbers
from .table import Table, flags

_TOTALS = ("total", "totals", "sum", "grandtotal")


def _id_column(table: Table, taken: int | None = None) -> int | None:
    if table.options.id:
        return table.chosen(table.options.id)
    if table.width == 1 or (named := table.named(words.ID)) not in (None, taken):
        return None if table.width == 1 else named
    index = table.named(words.INDEX)
    first = next(at for at in range(table.width) if at != index)
    texts = (at for at in range(table.width) if table.kind(at) == "text")
    for at in (first, next(texts, None), index):
        if at is not None and at != taken and table.kind(at) != "real" and table.is_distinct(at):
            return at
    return (
        first
        if first != taken and table.kind(first) in ("text", "mixed") and first != table.named(words.LABEL)
        else None
    )


def _distinct_ids(table: Table, at: int) -> pa.Array:
    ids = table.ids(at)
    if (again := places(ids, ids) != np.arange(len(ids))).any():
        cause = f"the id {ids[int(again.argmax())].as_py()!r} has a row already"
        raise table.error(
            again,
            f"{cause}; if column {table.listing([at])} holds no ids, add {table.options.flag('id=NAME', 'id=none')}",
        )
    return ids


def _label_column(table: Table) -> int | None:
    return table.named(words.LABEL[: -1 if table.named(["x"]) is not None else None])


def read_features(table: Table) -> Arrays:
    """A column that is named like a label or a split is never a feature, or it would leak into training."""
    table.settle_header()
    ids_at, label, options = _id_column(table), _label_column(table), table.options
    spared = {ids_at, label, table.named(words.INDEX), table.named(words.SPLIT[:1]), *map(table.chosen, options.ignore)}
    spared |= {table.named(words.ID)} if options.id != "none" else set()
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
    unused = [at for at in range(table.width) if at != ids_at and at not in set(used)]
    note = f"{table.path.name}: features from columns {table.listing(used)}, "
    note += "in the order of the rows" if ids_at is None else f"ids from {table.listing([ids_at])}"
    note += f"; not features: {table.listing(unused)}" * bool(unused)
    if (
        label is not None
        and table.kind(label) != "real"
        and 2 <= pc.count_distinct(table.text(label)).as_py() <= len(table) / 2
    ):
        arrays |= packed("label_texts", label_texts(table, label))
    return arrays | packed("notes", [note])


def label_texts(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Among names, NA may be one."""
    cells, unknown = table.text(at), table.options.unknown
    marks = flags(pc.is_in(pc.utf8_lower(cells), pa.array(words.MISSING)))
    if unknown is not None:
        marks = flags(pc.equal(cells, unknown)) & (unknown != "none")
    elif table.kind(at) in ("text", "mixed") and (doubtful := marks & flags(pc.not_equal(cells, ""))).any():
        cell = cells[int(doubtful.argmax())].as_py()
        flag = table.options.flag(f"unknown={cell}", "unknown=none")
        raise table.error(doubtful, f"{cell!r} may be a missing label or a class; add {flag}")
    return pc.if_else(marks | flags(pc.equal(cells, "")), None, cells)


def read_column(table: Table, wanted: Sequence[str], nodes: pa.Array) -> tuple[pa.Array | None, int]:
    """The ids, if there are any, and the place of the one column that the table is for."""

    def starts_with_no_node() -> bool:
        first = pa.array(table.first_row(), pa.large_string())
        if table.width == 1:
            return len(table) == len(nodes) + 1
        return not any(map(words.is_number, table.first_row())) and bool((places(first, nodes) < 0).all())

    table.settle_header(starts_with_no_node)
    options = table.options
    at = table.chosen(options.column) if options.column else table.named(wanted)
    ids_at = _id_column(table, at)
    if ids_at is None and table.width == 2 and not options.id:
        ids_at = 1 if at == 0 else 0
    spared = {ids_at, table.named(words.INDEX), table.named(words.LABEL + words.SPLIT)}
    others = [other for other in range(table.width) if other not in spared]
    if at is None and len(others) != 1:
        cause = f"any of the columns {table.listing(others)}" if others else "no column"
        raise table.error(0, f"{cause} may hold the {options.role}; add {options.flag('column=NAME')}")
    return None if ids_at is None else _distinct_ids(table, ids_at), others[0] if at is None else at
