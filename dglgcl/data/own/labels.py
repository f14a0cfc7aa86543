"""Labels and splits from files, and putting them on a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch

from dglgcl._inputs import as_text, places
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import reading
from dglgcl.data.dataset import Dataset, Split, random_split

from . import words
from .arrays import is_array_file, load_array
from .classes import read_classes
from .joining import NodeRows, for_each_node
from .options import ReadOptions
from .row_ids import distinct_ids, id_column
from .table import Table

_PARTS = (("train", "training"), ("valid", "val", "validation", "dev"), ("test", "testing"))


def label_texts(table: Table, at: int) -> pa.Array:
    """Null where a label is missing. Among names, NA or unknown may be one."""
    cells = pc.if_else(pc.equal(table.text(at), ""), None, table.text(at))
    marks = words.flags(pc.is_in(pc.utf8_lower(cells), words.NO_LABEL)) & (table.options.unknown is None)
    if marks.any() and not words.may_be_numbers(cells.filter(~marks)).all():
        cell = cells.filter(marks)[0].as_py()
        raise table.error(marks, f"{cell!r} may be a missing label or a class", f"unknown={cell}", "unknown=nothing")
    return pc.if_else(marks, None, cells)


def read_column(table: Table, wanted: Sequence[str], nodes: pa.Array) -> tuple[pa.Array | None, int]:
    """The ids, if there are any, and the place of the one column that the table is for."""

    def starts_with_no_node() -> bool:
        first, counting = table.first_row(), table.starts_by_counting()
        if table.width > 1:
            return not any(map(words.is_number, first)) and bool((places(as_text(first), nodes) < 0).all())
        if counting and len(table) > len(nodes) + 1:
            raise table.ask_about_header("pandas names a column 0")
        return len(table) == len(nodes) + 1 and (counting or first[0] not in table.sample(0, 1))

    table.settle_header(starts_with_no_node)
    options = table.options
    if table.width == 1 and table.gaps().any() and not (table.names and len(table) == len(nodes)):
        raise table.error(table.gaps(), 'the empty line below may be a missing value; write "" there, or delete it')
    ids_at = id_column(table, at := table.chosen(options.column) if options.column else table.named(wanted))
    if ids_at is None and table.width == 2 and not options.id and None in map(table.named, (words.LABEL, words.SPLIT)):
        ids_at = 1 if at == 0 else 0
    others = sorted({*range(table.width)} - {ids_at, table.named(words.INDEX), table.named(words.LABEL + words.SPLIT)})
    if at is not None and not options.column and others and len(table) > 2 and table.is_distinct(at):
        others, at = [at, *others], None  # Gephi's Label is a name to display.
    if at is None and len(others) != 1:
        cause = f"any of the columns {table.listing(others)}" if others else "no column"
        raise table.error(0, f"{cause} may hold the {options.role}", "column=NAME")
    return None if ids_at is None else distinct_ids(table, ids_at), others[0] if at is None else at


def _column_rows(table: Table, ids: pa.Array | None, at: int, values: pa.Array) -> NodeRows:
    note = f"{table.path.name}: {table.options.role} from column {table.listing([at])}"
    return NodeRows(table.path, table.options, ids, values, (note, table.account()), (table.name(at),))


def label_rows(path: Path, options: ReadOptions, dataset: Dataset) -> NodeRows:
    with reading(path):
        if not is_array_file(path):
            ids, at = read_column(table := Table(path, options), words.LABEL, dataset.id_texts())
            return _column_rows(table, ids, at, label_texts(table, at))
        values, ids = load_array(path, options)
        values = values if sp.issparse(values) else np.asarray(values).squeeze()
        if sp.issparse(values) or values.ndim != 1 or values.dtype.kind not in "biufU":
            raise InputError(f"{path} must hold one class for each node, not {values.dtype} of shape {values.shape}")
        cells = as_text(pa.array(values.astype(np.float64) if values.dtype.kind in "bf" else values, from_pandas=True))
        return NodeRows(path, options, ids, cells)


def _split_members(path: Path, options: ReadOptions, names: pa.Array) -> NodeRows:
    """An array of ids, or a mask, for each part."""
    codes = np.full(len(names), -1)
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        for code, part in enumerate(_PARTS):
            if not (members := [name for name in file if name.partition("_")[0] in part]):
                raise InputError(f"{path} needs arrays named train, valid and test; it holds {', '.join(file)}")
            given = file[members[0]].ravel()
            is_mask = given.dtype in (bool, np.uint8) and len(given) == len(names) and given.max() <= 1
            found = np.flatnonzero(given) if is_mask else places(as_text(given), names)
            if (found < 0).any() or (codes[found] >= 0).any():
                raise InputError(f"{path}: {members[0]} has an id that is no node, or that is in another part too")
            codes[found] = code
    return NodeRows(path, options, names, pa.array(codes, mask=codes < 0))


def split_rows(path: Path, options: ReadOptions, dataset: Dataset) -> NodeRows:
    with reading(path):
        if is_array_file(path):
            return _split_members(path, options, dataset.id_texts())
        ids, at = read_column(table := Table(path, options), words.SPLIT, dataset.id_texts())
        cells, codes = pc.utf8_lower(table.text(at)), {name: code for code, part in enumerate(_PARTS) for name in part}
        parts = pa.array(codes.values()).take(pc.index_in(cells, pa.array(codes.keys())))
        odd = words.flags(pc.and_not(parts.is_null(), pc.is_in(cells.fill_null(""), words.MISSING_CELLS)))
        if odd.any():
            raise table.error(odd, f"a part is train, valid, test or empty, not {cells.filter(odd)[0].as_py()!r}")
        return _column_rows(table, ids, at, parts)


def with_labels(dataset: Dataset, rows: NodeRows, seed: int) -> Dataset:
    cells, dataset = for_each_node(dataset, rows)
    labels, names, notes = read_classes(cells, rows.path, rows.options)
    split = None if labels is None else dataset.split or random_split(labels, seed)
    about: dict[str, Any] = {"class_names": names, "metric": "accuracy", "ogb_name": None}
    return replace(dataset, labels=labels, split=split, notes=(*dataset.notes, *notes), **about)


def with_split(dataset: Dataset, rows: NodeRows) -> Dataset:
    """The values are 0, 1 and 2 for the three parts, or null."""
    parts, dataset = for_each_node(dataset, rows)
    codes = torch.tensor(parts.fill_null(-1).to_numpy())
    return replace(dataset, split=Split(*((codes == code).nonzero()[:, 0] for code in range(3))))
