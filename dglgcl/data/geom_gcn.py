"""The text files of Geom-GCN (WebKB, Actor), with their ten splits."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from dglgcl._utils.errors import InputError

from .assembly import Arrays, feature_arrays, graph_arrays, mask_ids, split_arrays
from .text import id_pairs, text_rows

EDGES, NODES = "out1_graph_edges.txt", "out1_node_feature_label.txt"
_WIDEST = 2**24


def _splits(folder: Path) -> list[Path]:
    return sorted(folder.glob("*_split_*.npz"), key=lambda path: (len(path.name), path.name))


def files(folder: Path) -> list[Path]:
    return [folder / EDGES, folder / NODES, *_splits(folder)] if (folder / EDGES).is_file() else []


def _features(header: str, cells: list[str]) -> sp.csr_matrix:
    """Values or, if the header gives a feature_amount, the columns that are one. Actor's amount is one too small."""
    rows = [np.array(cell.split(",") if cell else [], np.float32) for cell in cells]
    if "feature_amount:" not in header.lower():
        return sp.csr_matrix(np.stack(rows))
    columns = [np.unique(row).astype(np.int64) for row in rows]
    indices, indptr = np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    width = max(int(header.rpartition(":")[2].strip(") ")), indices.max() + 1)
    if width > _WIDEST:
        raise InputError(f"{NODES} has {width:,} features, past the limit of {_WIDEST:,}")
    return sp.csr_matrix((np.ones(len(indices)), indices, indptr), shape=(len(rows), width))


def read(folder: Path) -> Arrays:
    header, *rows = text_rows(folder / NODES, "\t")
    if header[0].isdecimal() or any(len(row) != 3 for row in [header, *rows]):
        raise InputError(f"{folder / NODES} needs a header, and an id, features and a label between tabs in each line")
    rows.sort(key=lambda row: int(row[0]))
    if [int(row[0]) for row in rows] != list(range(len(rows))):
        raise InputError(f"{folder / NODES} must list each id from 0 to {len(rows) - 1} once")
    splits = []
    for path in _splits(folder):
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            train, valid, test = (mask_ids(file, f"{part}_mask", len(rows))[0] for part in ("train", "val", "test"))
            splits.append((train, valid, test))
    return {
        **graph_arrays(id_pairs(folder / EDGES).T, len(rows)),
        **feature_arrays(_features(header[1], [row[1] for row in rows])),
        **split_arrays(*splits),
        "labels": np.array([row[2] for row in rows], np.int64),
    }
