"""A table of features, with a row for each node."""

import numpy as np
import pyarrow.compute as pc

from dglgcl._inputs import packed
from dglgcl.data.assembly import Arrays

from . import words
from .labels import label_texts
from .numbers import numbers
from .row_ids import distinct_ids, id_column
from .table import Table

_TOTALS = ("total", "totals", "sum", "grandtotal")


def read_features(table: Table) -> Arrays:
    """A column that is named like a label or a split is never a feature, or it would leak into training."""
    table.settle_header()
    options, names = table.options, table.names or []
    counting = not names and table.starts_by_counting() and words.is_number(table.first_row()[0])
    if counting and options.header is None and not table.counts_rows(0):
        raise table.ask_about_header("pandas names columns 0, 1 and so on")
    label_words = words.LABEL[: -1 if table.named(["x"]) is not None else None]
    ids_at, label, barred = id_column(table), table.named(label_words), (*label_words, "split", *words.INDEX[1:])
    spared = {ids_at, *map(table.chosen, options.ignore), None if options.id == "none" else table.named(words.PLAIN_ID)}
    spared |= {at for at, name in enumerate(names) if not name or name in options.ignore or words.word(name) in barred}
    if not (used := [at for at in range(table.width) if at not in spared and table.kind(at) != "text"]):
        raise table.error(0, f"there is no column of numbers for features, only {table.listing(range(table.width))}")
    arrays = {} if ids_at is None else packed("node_names", ids := distinct_ids(table, ids_at))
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
