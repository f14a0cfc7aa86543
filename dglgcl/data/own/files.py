"""Which reader a user's file gets, by its role and its name."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dglgcl._inputs import as_text, packed, places, unpacked
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress
from dglgcl.data import smiles
from dglgcl.data.cache import cached
from dglgcl.data.dataset import Arrays, Dataset, reading, texts_in

from . import dgl_file, words
from .arrays import checked_features, is_array_file, load_array, read_arrays
from .edges import holds_edges, read_edges
from .joining import NodeRows
from .nodes import label_texts, read_column, read_features
from .options import ReadOptions
from .table import Table

_PARTS = (("train", "training"), ("valid", "val", "validation", "dev"), ("test", "testing"))


def read_data(path: Path, options: ReadOptions, features: NodeRows | None) -> Arrays:
    if path.suffix.lower() in dgl_file.SUFFIXES:
        return dgl_file.read_dgl_file(path)
    if is_array_file(path):
        return read_arrays(path, options)
    table = Table(path, options)
    if not options.kind and (column := table.named(["smiles"])) is not None:
        return smiles.read(path, table.text(column).fill_null("").to_pylist()) | packed("notes", [table.account()])
    if (features and not options.kind) or holds_edges(table):
        return read_edges(table, features and features.ids)
    return read_features(table)


def feature_rows(path: Path, options: ReadOptions, progress: Progress) -> NodeRows:
    with reading(path):
        if is_array_file(path):
            values, ids = load_array(path, options)
            return NodeRows(path, options, ids, checked_features(path, values))
        arrays = cached(path, [path], lambda: read_features(Table(path, options)), progress, options)
    ids, labels = (unpacked(arrays[name]) if name in arrays else None for name in ("node_names", "label_texts"))
    notes, names = texts_in(arrays, "notes"), texts_in(arrays, "feature_names")
    return NodeRows(path, options, ids, arrays["features"], notes, names, labels)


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
