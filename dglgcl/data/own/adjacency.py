"""Adjacency lists: a node and then its neighbours. Cytoscape's SIF has a relation between the two."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text
from dglgcl.data.assembly import Arrays

from . import words
from .cells import ending, read_lines, split_rows
from .edges import read_edges
from .options import ReadOptions
from .table import Table

ENDINGS = (".adjlist", ".sif")
_BETWEEN_NUMBERS = r"[\s,;:|\[\]]"


def _cells(path: Path, options: ReadOptions, is_sif: bool) -> tuple[pa.Array, np.ndarray, np.ndarray, int]:
    """All cells, the row of each, each row's line, and the number of lines. Rows may differ in their separators."""
    lines = read_lines(path, options)
    lines = lines if options.comments is False else pc.replace_substring_regex(lines, r"^\s*[#%].*", "")
    marks = (one for one in ("\t" if is_sif else "\t;,|") if pc.any(pc.match_substring(lines, one)).as_py())
    separator = options.separator or next(marks, " ")
    if not options.separator and words.matches(lines, rf"^(\d|{_BETWEEN_NUMBERS})*$").all():
        lines, separator = pc.replace_substring_regex(lines, _BETWEEN_NUMBERS, " "), " "
    lines = pc.replace_substring_regex(lines, r"^([^\s,;|]+):(\s+|$)", rf"\1{separator}")
    split, numbers, _ = split_rows(path, lines, separator, options)
    cells = as_text(pc.utf8_trim_whitespace(pc.list_flatten(split)))
    rows = np.repeat(np.arange(len(split)), np.asarray(pc.list_value_length(split), np.int64))
    filled = words.flags(pc.not_equal(cells, ""))
    return cells.filter(filled), rows[filled], numbers, len(lines)


def read_adjacency(path: Path, options: ReadOptions) -> Arrays:
    is_sif = ending(path) == ".sif"
    cells, rows, lines, count = _cells(path, options, is_sif)
    first = cells[: int((rows == rows[:1]).sum())].to_pylist()
    titled = words.position(first[:1], words.ID + words.SOURCE) == 0 and len(first) > 1
    titled = titled and not pc.any(pc.is_in(cells[len(first) :], as_text(first[:2]))).as_py()
    if titled if options.header is None else options.header:
        cells, rows = cells[len(first) :], rows[len(first) :]
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    if is_sif and (sizes == 2).any():
        where = f"{path}, line {lines[rows[starts[(sizes == 2).argmax()]]] + 1}"
        raise options.ask(where, "a row needs a node, a relation and a node, or a node alone", "kind=edges")
    heads = np.repeat(starts, sizes)
    targets = np.flatnonzero(np.arange(len(rows)) > heads + is_sif)
    columns = {"source": heads[targets], "target": targets} | ({"relation": heads[targets] + 1} if is_sif else {})
    table = Table(path, options, pa.table({name: cells.take(places) for name, places in columns.items()}))
    account = f"{path.name}: {count:,} lines = {len(starts):,} lists of neighbours + {count - len(starts):,} skipped"
    return read_edges(table, alone=cells.take(starts[sizes == 1]), account=account)
