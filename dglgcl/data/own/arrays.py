"""Graphs and features as arrays: .npy, .npz, SciPy's .npz and Matrix Market. Nothing that needs pickle is opened."""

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
from dglgcl.data.assembly import Arrays, feature_arrays, graph_arrays

from .options import ReadOptions

MAX_FEATURES = 2**26
_ID_MEMBERS = ("ids", "id", "node_ids", "nodes")
_MEMBERS = {"features": ("features", "feat", "x"), "labels": ("labels", "label", "y"), "": ("edges", "edge_index")}


def is_array_file(path: Path) -> bool:
    return path.name.lower().endswith((".npy", ".npz", ".mtx", ".mtx.gz"))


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


def read_arrays(path: Path, options: ReadOptions) -> Arrays:
    """A square sparse matrix, or pairs of whole numbers, is a graph. Anything else is features."""
    values, ids = load_array(path, options)
    rows, columns = checked_features(path, values).shape
    is_pairs = not sp.issparse(values) and values.dtype.kind in "iu" and 2 in values.shape and ids is None
    if not (options.kind or is_pairs or sp.issparse(values)) and rows == columns:
        raise options.ask(path, "it is square, so it may be a graph or features", "kind=edges", "kind=features")
    named = {} if ids is None else packed("node_names", ids)
    if options.kind == "features" or not (options.kind or is_pairs or rows == columns):
        return feature_arrays(values) | named
    if is_pairs:
        size = int(values.max(initial=-1)) + 1
        _check_shape(path, size, 0, values.size)
        return graph_arrays(np.asarray(values.T if columns == 2 else values), size) | {"node_ids": np.arange(size)}
    if rows != columns:
        raise InputError(f"{path} is {rows:,} x {columns:,}, and a graph is a square matrix or pairs of whole numbers")
    entries = sp.coo_array(values)
    arrays = graph_arrays(np.stack([entries.row, entries.col]), rows, _weights(path, entries.data, options))
    return arrays | named | ({"node_ids": np.arange(1, rows + 1)} if _is_matrix_market(path) else {})
