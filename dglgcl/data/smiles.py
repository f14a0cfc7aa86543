"""Molecules from a table with a column of SMILES, with OGB's atom and bond features. It needs RDKit."""

import importlib.util
from pathlib import Path

import numpy as np

from dglgcl._utils.errors import InputError

from . import ogb
from .assembly import Arrays, collection_arrays


def read(path: Path, texts: list[str]) -> Arrays:
    """A row that is no molecule becomes an empty graph, so that rows and embeddings stay in step."""
    if not importlib.util.find_spec("rdkit"):
        raise InputError("reading SMILES needs RDKit: pip install 'dglgcl[smiles]'")
    from rdkit import rdBase

    convert, molecules = ogb.offline_import("ogb.utils.mol").smiles2graph, []
    with rdBase.BlockLogs():
        for text in texts:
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
