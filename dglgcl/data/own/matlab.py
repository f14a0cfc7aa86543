"""MATLAB files, as DeepWalk's data has them: a matrix each for the graph, the labels and the features."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse as sp

from dglgcl._inputs import packed
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import Arrays
from dglgcl.data.dataset import UNLABELLED

from . import words
from .options import ReadOptions

_VARIABLES = {
    "": ("network", "net", "adjacency", "adj", "a", "w"),
    "features": ("attributes", "attrb", "features", "feature", "feat", "x"),
    "labels": ("group", "label", "labels", "class", "gnd", "y"),
}


def is_matlab(path: Path) -> bool:
    """Text files are called .mat too."""
    if path.suffix.lower() != ".mat":
        return False
    with path.open("rb") as file:
        return file.read(6) == b"MATLAB"


def variables(path: Path) -> dict[str, Any]:
    """Those that are matrices of numbers."""
    try:
        found = scipy.io.loadmat(path)
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's format 7.3; save it with the option '-v7'") from None
    except (scipy.io.matlab.MatReadError, OSError, TypeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    for matrix in filter(sp.issparse, found.values()):
        matrix.check_format(full_check=True)
    return {name: one for name, one in found.items() if hasattr(one, "dtype") and one.dtype.kind in "biuf"}


def known_variable(found: dict[str, Any], role: str) -> str | None:
    at = words.position(list(found), _VARIABLES.get(role, ()))
    return None if at is None else list(found)[at]


def variable(path: Path, found: dict[str, Any], options: ReadOptions) -> str:
    name = options.column or known_variable(found, options.role) or (len(found) == 1 and next(iter(found)))
    if not name or name not in found:
        raise options.ask(path, f"its matrices are {list(found)}", "column=NAME")
    return name


def by_node(path: Path, name: str, matrix: Any, size: int) -> Any:
    if matrix.ndim != 2 or size not in matrix.shape:
        raise InputError(f"{path}: {name!r} has the shape {matrix.shape}, and there are {size:,} nodes")
    return matrix if matrix.shape[0] == size else matrix.T


def label_arrays(path: Path, name: str, matrix: Any) -> Arrays:
    """A column of labels, or a column for each class. A node without any has no label."""
    values = matrix.toarray() if sp.issparse(matrix) else matrix
    if values.shape[1] == 1:
        return packed("label_texts", pa.array(values[:, 0].astype(np.float64), from_pandas=True))
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"{path}: {name!r} must be one column of labels, or hold only 0 and 1")
    if (counts := (values > 0).sum(1)).max() <= 1:
        return {"labels": np.where(counts > 0, values.argmax(1), UNLABELLED)}
    return {"properties": np.where(counts[:, None] > 0, values, np.nan).astype(np.float32), "metric": np.array("f1")}
