"""Molecules from a CSV file with a column of SMILES, with OGB's atom and bond features. It needs RDKit."""

import csv
import importlib.util
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..progress import track
from . import ogb
from .dataset import Arrays, collection_arrays


def files(path: Path) -> list[Path]:
    return [path] if path.is_file() and path.suffix.lower() in (".csv", ".tsv") else []


def _column(path: Path) -> list[str]:
    """The header is the first line with a cell named smiles, and what parts its cells is the separator."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()  # SMILES are ASCII, whatever the names are.
    for number, line in enumerate(lines[:100]):
        for separator in ",;\t":
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator))]
            if "smiles" in header:
                rows = [row for row in csv.reader(lines[number + 1 :], delimiter=separator) if "".join(row).strip()]
                return ["".join(row[header.index("smiles") :][:1]).strip() for row in rows]
    raise InputError(f"{path} has no column named smiles")


def read(path: Path) -> Arrays:
    """A row that is no molecule becomes an empty graph, so that rows and embeddings stay in step."""
    texts = _column(path)
    if not importlib.util.find_spec("rdkit"):
        raise InputError("reading SMILES needs RDKit: pip install 'dglgcl[smiles]'")
    from rdkit import rdBase

    convert, molecules = ogb.offline_import("ogb.utils.mol").smiles2graph, []
    with rdBase.BlockLogs():
        for text in track(texts, "Reading molecules"):
            try:
                molecules.append(convert(text))
            except (AttributeError, ValueError):  # RDKit gave None, or a bond is none of OGB's kinds.
                molecules.append(convert(""))
    sizes = np.array([molecule["num_nodes"] for molecule in molecules], np.int64)
    if not sizes.any():
        raise InputError(f"the smiles column of {path} holds no molecule that RDKit can read")
    starts = sizes.cumsum() - sizes
    edges = np.concatenate([m["edge_index"] + start for m, start in zip(molecules, starts, strict=True)], 1)
    atoms = np.concatenate([molecule["node_feat"] for molecule in molecules if molecule["num_nodes"]])
    bonds = np.concatenate([molecule["edge_feat"] for molecule in molecules])
    return collection_arrays(edges, sizes, bonds) | {"features": atoms.astype(np.int16)}
