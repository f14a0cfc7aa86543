"""A text file with an id and then any number of labels in each row, which is no table."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dglgcl._inputs import as_text, places
from dglgcl._utils.errors import InputError

from . import words
from .cells import TOP_ROWS, find_separator, read_lines, split_rows
from .label_cells import FRACTION, count_distinct, joined
from .networks import is_network
from .options import ReadOptions
from .table import Table


def is_no_slip(rows: int, among: int) -> bool:
    """Whether too many rows have several labels for that to be a mistake."""
    return rows > max(2, among / 100)


class _Lines(Table):
    """Its errors and its account speak of the file's lines."""

    def __init__(self, path: Path, options: ReadOptions, content: pa.Table, lines: Any, skipped: Counter[str]) -> None:
        super().__init__(path, options, content)
        self._unit, self._lines, self._skipped = "line", lines, skipped


def _lines(path: Path, options: ReadOptions) -> pa.ChunkedArray | None:
    names_columns = options.id or options.column not in (None, "labels")
    if names_columns or options.task not in (None, "multi-label") or is_network(path):
        return None
    try:
        return read_lines(path, options)
    except InputError:  # Parquet, or a fault that reading it as a table reports too.
        return None


def _are_labels(labels: pa.Array, sizes: NDArray[Any], told: bool) -> bool:
    """`sizes` says how many each row has. A table's columns have values of their own, or fractions, or 0 and 1."""
    if count_distinct(labels) <= 2 < sizes.max() or words.matches(labels, FRACTION).any():
        return False
    leads = np.isin(np.arange(len(labels)), sizes.cumsum() - sizes)
    shared = pc.any(pc.is_in(labels.filter(~leads), labels.filter(leads))).as_py()
    return told or (shared and np.ptp(sizes[sizes > 0]) > 0)


def ragged_table(path: Path, options: ReadOptions, nodes: pa.Array) -> Table | None:
    """The ids, and each one's labels joined. None if the file is a table, whose rows may lack their last cells."""
    if (lines := _lines(path, options)) is None:
        return None
    separator = options.separator or find_separator(lines, options)
    top = [line.split(separator.strip(" ") or None) for line in lines[: (options.skip or 0) + TOP_ROWS].to_pylist()]
    if any(sum(map(bool, row)) > 2 and words.is_plain_header(row) for row in top):
        return None
    split, numbers, continued = split_rows(path, lines, separator, options)
    if (counts := np.asarray(pc.list_value_length(split), np.int64)).max(initial=0) <= 2:
        return None
    cells, starts = as_text(pc.utf8_trim_whitespace(pc.list_flatten(split))), counts.cumsum() - counts
    ids, filled = cells.take(starts), np.asarray(pc.binary_length(cells)) > 0
    empty, filled[starts] = ~np.logical_or.reduceat(filled, starts), False
    sizes, is_id = np.add.reduceat(filled, starts, dtype=np.int64), places(ids, nodes) >= 0
    comment = words.matches(ids, "^[#%]") & (options.comments or ~is_id) & (options.comments is not False)
    is_id |= words.matches(ids, "^[0-9]+$")
    told_first = int((comment | empty).argmin()) + 1 if options.header else 0
    first = 0 if options.header is False else max(int(is_id.argmax()), told_first)
    above = (np.arange(len(counts)) < first) & ~comment & ~empty
    kept = ~(above | comment | empty)
    has_names_for_columns = above.any() and sizes[above][-1] >= sizes[kept].max(initial=0)
    if sizes[kept].max(initial=0) < 2 or has_names_for_columns or not (is_id.any() or options.node_types):
        return None
    if not _are_labels(labels := cells.filter(filled & kept.repeat(counts)), sizes := sizes[kept], bool(options.task)):
        return None
    skipped = Counter({"by skip=": len(lines.chunk(0)), "inside a quoted cell": continued})
    skipped.update(comment=int(comment.sum()), header=int(above.sum()))
    skipped["empty"] = len(lines) - len(sizes) - skipped.total()
    lists = pa.ListArray.from_arrays(pa.array(np.pad(sizes.cumsum(), (1, 0)), pa.int32()), labels)
    content = pa.table({"id": pc.if_else(pc.equal(ids, ""), None, ids).filter(kept), "labels": joined(lists)})
    table = _Lines(path, options, content, numbers[kept], skipped)
    if not options.task and not is_no_slip(int((sizes > 1).sum()), len(sizes)):
        raise table.error(sizes > 1, "the row has more cells than the others, or several labels", "task=multi-label")
    return table
