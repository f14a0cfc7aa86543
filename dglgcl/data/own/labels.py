"""Labels and splits from files, and putting them on a data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dglgcl._inputs import as_text, places
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import reading
from dglgcl.data.dataset import Dataset, Split, random_split
from dglgcl.data.targets import METRIC_OF, as_targets

from . import words
from .arrays import is_array_file, load_array
from .columns import find_columns
from .joining import NodeRows, for_each_node
from .label_cells import Labels, read_labels
from .label_table import label_texts as label_texts
from .label_table import label_values
from .options import ReadOptions
from .ragged import ragged_table
from .row_ids import distinct_ids
from .table import Table

_PARTS = (("train", "training"), ("valid", "val", "validation", "dev"), ("test", "testing"))


def _table_rows(table: Table, ids: pa.Array | None, columns: list[int], values: pa.Array) -> NodeRows:
    note = f"{table.path.name}: {table.options.role} from column{'s' * (len(columns) > 1)} {table.listing(columns)}"
    return NodeRows(table.path, table.options, ids, values, (note, table.account()), tuple(map(table.name, columns)))


def _as_arrow(values: pa.Array | NDArray[Any]) -> pa.Array:
    """A matrix becomes lists, so that its rows are joined as texts are."""
    if isinstance(values, pa.Array):
        return values
    return pa.FixedSizeListArray.from_arrays(np.asarray(values, np.float32).ravel(), values.shape[1])


def _array_values(path: Path, values: Any, options: ReadOptions) -> pa.Array:
    if sp.issparse(values):
        values = as_targets(values, "rmse", f"the labels in {path}")[0]
    values = np.asarray(values).squeeze()
    if values.ndim == 2 and values.size and values.dtype.kind in "biuf":
        return _as_arrow(values)
    if values.ndim != 1 or values.dtype.kind not in "biufU":
        cause = f"it must hold a label or a row of numbers for each node, not {values.dtype} of shape {values.shape}"
        raise options.ask(path, cause)
    return as_text(pa.array(values.astype(np.float64) if values.dtype.kind in "bf" else values, from_pandas=True))


def label_rows(path: Path, options: ReadOptions, dataset: Dataset) -> NodeRows:
    with reading(path):
        if is_array_file(path):
            values, ids = load_array(path, options)
            return NodeRows(path, options, ids, _array_values(path, values, options))
        nodes = dataset.id_texts()
        table = ragged_table(path, options, nodes) or Table(path, options)
        ids_at, columns = find_columns(table, words.LABEL, nodes)
        ids, values = label_values(table, ids_at, columns)
        return _table_rows(table, ids, columns, _as_arrow(values))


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
        ids_at, (at,) = find_columns(table := Table(path, options), words.SPLIT, dataset.id_texts())
        cells, codes = pc.utf8_lower(table.text(at)), {name: code for code, part in enumerate(_PARTS) for name in part}
        parts = pa.array(codes.values()).take(pc.index_in(cells, pa.array(codes.keys())))
        odd = words.flags(pc.and_not(parts.is_null(), pc.is_in(cells.fill_null(""), words.MISSING_CELLS)))
        if odd.any():
            raise table.error(odd, f"a part is train, valid, test or empty, not {cells.filter(odd)[0].as_py()!r}")
        return _table_rows(table, None if ids_at is None else distinct_ids(table, ids_at), [at], parts)


def _matrix_labels(lists: pa.Array, rows: NodeRows) -> Labels:
    options, width = rows.options, lists.type.list_size
    matrix = np.full((len(lists), width), np.nan, np.float32)
    matrix[words.flags(lists.is_valid())] = np.asarray(lists.flatten()).reshape(-1, width)
    if options.unknown and words.is_whole(options.unknown):
        matrix[matrix == float(options.unknown.replace(",", "."))] = np.nan
    metric, advice = METRIC_OF[options.task], f"add {options.flag('task=regression')}"
    labels, metric = as_targets(matrix, metric, f"the labels in {rows.path}", advice)
    if options.task == "classes" and labels.ndim > 1:
        raise options.ask(rows.path, "a node has several labels or values, which task=classes cannot take")
    return Labels(labels, metric, rows.names if len(rows.names) == width else None)


def with_labels(dataset: Dataset, rows: NodeRows, seed: int) -> Dataset:
    """The values are texts, as from `label_texts`, or lists of numbers of one length."""
    cells, dataset = for_each_node(dataset, rows)
    if pa.types.is_fixed_size_list(cells.type):
        labels, metric, names, notes = _matrix_labels(cells, rows)
    else:
        labels, metric, names, notes = read_labels(cells, dataset.id_texts(), rows.path, rows.options)
    split = None if labels is None else dataset.split or random_split(labels, seed)
    about: dict[str, Any] = {"class_names": names, "metric": metric, "ogb_name": None}
    return replace(dataset, labels=labels, split=split, notes=(*dataset.notes, *notes), **about)


def with_split(dataset: Dataset, rows: NodeRows) -> Dataset:
    """The values are 0, 1 and 2 for the three parts, or null."""
    parts, dataset = for_each_node(dataset, rows)
    codes = torch.tensor(parts.fill_null(-1).to_numpy())
    return replace(dataset, split=Split(*((codes == code).nonzero()[:, 0] for code in range(3))))
