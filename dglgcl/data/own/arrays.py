"""Graphs and features as arrays: NumPy, SciPy, Matrix Market, MATLAB and JSON. Nothing that needs pickle is opened."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse as sp

from dglgcl._graph import check_size
from dglgcl._inputs import as_text, packed, repeated
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import require_memory
from dglgcl.data.assembly import Arrays, counted_node_arrays, edge_arrays, feature_arrays, texts_in

from . import matlab, words
from .feature_lists import read_feature_lists
from .options import ReadOptions

MAX_FEATURES = 2**26
_ID_MEMBERS = ("ids", "id", "node_ids", "nodes")
_MEMBERS = {"features": ("features", "feat", "x"), "labels": ("labels", "label", "y"), "": ("edges", "edge_index")}


def is_array_file(path: Path) -> bool:
    return path.name.lower().endswith((".npy", ".npz", ".mtx", ".mtx.gz", ".json")) or matlab.is_matlab(path)


def _is_matrix_market(path: Path) -> bool:
    return ".mtx" in path.name.lower()[-7:]


def _check_shape(path: Path, rows: int, columns: int, entries: int) -> None:
    try:
        check_size(rows, entries // 2)
        require_memory(8 * entries, f"{entries:,} entries", "check its header")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if columns > max(rows, MAX_FEATURES):
        raise InputError(f"{path} has {columns:,} columns, past the limit of {MAX_FEATURES:,}")


def load_array(path: Path, options: ReadOptions) -> tuple[Any, pa.Array | None]:
    """An array or a sparse matrix, and the id of each row if the file has those. A .npy file is mapped."""
    if path.suffix.lower() == ".json":
        return read_feature_lists(path, options, MAX_FEATURES)
    if matlab.is_matlab(path):
        return (matrices := matlab.variables(path))[matlab.variable(path, matrices, options)], None
    if _is_matrix_market(path):
        _check_shape(path, *scipy.io.mminfo(path)[:3])
        return scipy.io.mmread(path), None
    if path.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(path, mode="c"), None
        except ValueError as error:
            raise InputError(f"{path} is not a .npy array of numbers: {error}") from error
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        if "format" in file and "shape" in file:
            rows, columns = map(int, file["shape"])
            _check_shape(path, rows, columns, 0)
            matrix = sp.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            return matrix, None
        others = [name for name in file if name not in _ID_MEMBERS]
        wanted = [options.column] if options.column else _MEMBERS.get(options.role, ())
        found = [name for name in wanted if name in file]
        if not found and (options.column or len(others) != 1):
            raise InputError(f"{path} holds {list(file)}; name one with {options.flag('column=NAME')}")
        ids = next((as_text(file[name]) for name in _ID_MEMBERS if name in file), None)
        values = file[(found or others)[0]]
    if ids is not None and (values.shape[:1] != (len(ids),) or repeated(ids).any()):
        raise InputError(f"{path} needs one id for each row, and no id twice")
    return values, ids


def checked_features(path: Path, values: Any) -> Any:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"{path} must hold a row of numbers for each node, not {values.dtype} of shape {values.shape}")
    return values


def _weights(path: Path, values: Any, options: ReadOptions) -> Any:
    if options.weight == "none":
        return None
    if values.dtype.kind not in "biuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{path}: weights must be finite and not negative; to ignore them, add --read weight=none")
    return values


def _graph(path: Path, values: Any, options: ReadOptions, is_pairs: bool) -> Arrays:
    first, weights = int(_is_matrix_market(path)), None
    if is_pairs:
        edges = np.asarray(values.T if values.shape[1] == 2 else values)
        rows, columns = (int(side.max(initial=-1)) + 1 for side in edges)
        _check_shape(path, rows + columns if options.bipartite else max(rows, columns), 0, values.size)
    else:
        entries, (rows, columns) = sp.coo_array(values), values.shape
        edges, weights = np.stack([entries.row, entries.col]), _weights(path, entries.data, options)
    if options.bipartite:
        if edges.min(initial=0) < 0:
            raise InputError(f"{path}: ids must not be negative")
        edges, names = edges.astype(np.int64) + np.array([[0], [rows]]), words.ENDS if is_pairs else ("row", "column")
        arrays = edge_arrays(edges, rows + columns, weights, None, bool(options.directed))
        note = f"{path.name}: node types: {names[0]} ({rows:,}), {names[1]} ({columns:,})"
        sizes = dict(zip(names, (rows, columns), strict=True))
        return arrays | counted_node_arrays(sizes, first) | packed("notes", [note])
    if rows != columns and not is_pairs:
        cause = f"it is {rows:,} x {columns:,}, and a graph is a square matrix or pairs of whole numbers"
        raise options.ask(path, cause, "bipartite=yes")
    arrays = edge_arrays(edges, size := max(rows, columns), weights, None, bool(options.directed))
    return arrays | ({"node_ids": np.arange(size) + first} if is_pairs or first else {})


def _matlab(path: Path, options: ReadOptions) -> Arrays:
    found = matlab.variables(path)
    values = checked_features(path, found.pop(main := matlab.variable(path, found, options)))
    is_graph = options.kind != "features"
    arrays = _graph(path, values, options, False) if is_graph else feature_arrays(values)
    size = sum(values.shape) if options.bipartite else values.shape[0]
    notes = [f"{'edges' if is_graph else 'features'} from {main!r}"]
    for role in ("features", "labels")[not is_graph :]:
        if name := matlab.known_variable(found, role):
            rows = matlab.by_node(path, name, found.pop(name), size)
            arrays |= feature_arrays(rows) if role == "features" else matlab.label_arrays(path, name, rows)
            notes.append(f"{role} from {name!r}")
    note = f"{path.name}: {', '.join(notes)}" + f"; not used: {', '.join(map(repr, found))}" * bool(found)
    return arrays | packed("notes", [note, *texts_in(arrays, "notes")])


def read_arrays(path: Path, options: ReadOptions) -> Arrays:
    """A square sparse matrix, or pairs of whole numbers, is a graph. Anything else is features."""
    if options.relation not in (None, "none") or options.kind == "adjacency":
        raise InputError(f"{path} holds arrays, and only a text file or a table has relations or lists of neighbours")
    if matlab.is_matlab(path):
        return _matlab(path, options)
    values, ids = load_array(path, options)
    if path.suffix.lower() == ".json" and options.kind != "features":
        raise options.ask(path, "JSON is read as lists of features, and never as edges", "kind=features")
    rows, columns = checked_features(path, values).shape
    is_pairs = not sp.issparse(values) and values.dtype.kind in "iu" and 2 in values.shape and ids is None
    kind = options.kind or ("edges" if options.bipartite or options.directed else None)
    if not (kind or is_pairs or sp.issparse(values)) and rows == columns:
        raise options.ask(path, "it is square, so it may be a graph or features", "kind=edges", "kind=features")
    named = {} if ids is None else packed("node_names", ids)
    if kind == "features" or not (kind or is_pairs or rows == columns):
        return feature_arrays(values) | named
    return named | _graph(path, values, options, is_pairs)
