"""Planetoid's citation graphs with their public split. The pickles may build only the classes listed here."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglgcl._utils.errors import InputError

from .assembly import Arrays, feature_arrays, graph_arrays, split_arrays
from .dataset import UNLABELLED

PARTS = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
_VALIDATION_NODES = 500

_ALLOWED = {
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
    ("collections", "defaultdict"): collections.defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy._core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): sp.csr_matrix,
    ("scipy.sparse._csr", "csr_matrix"): sp.csr_matrix,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which Planetoid files do not use")
        return _ALLOWED[module, name]


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _Unpickler(file, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise InputError(f"cannot read {path}: {error}") from error


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("ind.*"))


def read(folder: Path) -> Arrays:
    graphs = list(folder.glob("ind.*.graph"))
    if len(graphs) != 1:
        raise InputError(f"{folder} holds {len(graphs)} Planetoid graphs; give each a folder of its own")
    y, tx, ty, allx, ally, neighbors = (
        _unpickle(graphs[0].with_suffix(f".{part}")) for part in ("y", "tx", "ty", "allx", "ally", "graph")
    )
    test = np.loadtxt(graphs[0].with_suffix(".test.index"), np.int64, ndmin=1)
    # Citeseer's test ids have gaps: those nodes get no features and no label.
    size, listed = int(test.max()) + 1, np.concatenate([np.arange(allx.shape[0]), test])
    for block in (allx, tx):
        block.check_format(full_check=True)
    rows, one_hot = sp.vstack([allx, tx]).tocoo(), np.concatenate([ally, ty])
    labels = np.full(size, UNLABELLED)
    labels[listed] = np.where(one_hot.any(1), one_hot.argmax(1), UNLABELLED)
    edges = np.array([(node, other) for node, others in neighbors.items() for other in others]).T
    valid = np.arange(len(y), min(len(y) + _VALIDATION_NODES, allx.shape[0]))
    return {
        **graph_arrays(edges, size),
        **feature_arrays(sp.coo_matrix((rows.data, (listed[rows.row], rows.col)), shape=(size, rows.shape[1]))),
        **split_arrays((np.arange(len(y)), valid, np.sort(test))),
        "labels": labels,
    }
