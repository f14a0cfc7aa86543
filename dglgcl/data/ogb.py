"""OGB's node data sets, read from their own `raw/` and `split/` files."""

import csv
import importlib
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from ..errors import InputError
from .dataset import UNLABELLED, Arrays, Split, feature_arrays, graph_arrays, split_arrays

NAMES = ("ogbn-arxiv", "ogbn-products")


def metadata(name: str) -> dict[str, str]:
    """A data set's column of ogb's own table, read without importing the package."""
    with Path(str(distribution("ogb").locate_file("ogb/nodeproppred/master.csv"))).open(newline="") as file:
        return {row[""]: row[name] for row in csv.DictReader(file)}


def evaluator(name: str) -> Any:
    """Importing ogb starts a thread that asks the network for updates, unless `outdated` is missing."""
    hidden = "outdated" not in sys.modules
    if hidden:
        sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("ogb.nodeproppred").Evaluator(name)
    finally:
        if hidden:
            del sys.modules["outdated"]


def files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("raw/*.csv.gz"), *folder.glob("split/*/*.csv.gz")])


def is_stand_in(folder: Path) -> bool:
    """A folder of generated data in OGB's layout says so in its release note."""
    return any(b"stand-in" in note.read_bytes().lower() for note in folder.glob("RELEASE_v*.txt"))


def _table(path: Path, dtype: type[np.generic]) -> NDArray[Any]:
    read = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=2**24)
    try:
        with pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=True)) as start:
            types = dict.fromkeys(start.schema.names, pa.from_numpy_dtype(dtype))
        convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""] if dtype is np.float32 else [])
        table = pyarrow.csv.read_csv(path, read, convert_options=convert)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return np.concatenate(
        [np.asarray(batch.to_tensor(null_to_nan=dtype is np.float32)) for batch in table.to_batches()]
    )


def read(folder: Path) -> Arrays:
    raw = folder / "raw"
    sizes = _table(raw / "num-node-list.csv.gz", np.int64)
    if sizes.size != 1:
        raise InputError(f"{folder} holds {sizes.size} graphs, and a node data set has one")
    arrays = graph_arrays(_table(raw / "edge.csv.gz", np.int32).T, sizes.item())
    listed = _table(raw / "num-edge-list.csv.gz", np.int64).item()
    if arrays["edge_rows"] != listed:
        raise InputError(f"{raw / 'edge.csv.gz'} has {arrays['edge_rows']} rows, but num-edge-list says {listed}")
    if (raw / "node-feat.csv.gz").exists():
        arrays |= feature_arrays(_table(raw / "node-feat.csv.gz", np.float32))
    if (raw / "node-label.csv.gz").exists():
        labels = _table(raw / "node-label.csv.gz", np.float32)
        if labels.shape != (sizes.item(), 1):
            raise InputError(f"{raw / 'node-label.csv.gz'} needs one class for each of {sizes.item()} nodes")
        arrays["labels"] = np.nan_to_num(labels[:, 0], nan=UNLABELLED).astype(np.int64)
    for split in sorted(folder.glob("split/*/"))[:1]:
        train, valid, test = (_table(split / f"{part}.csv.gz", np.int64)[:, 0] for part in Split._fields)
        arrays |= split_arrays((train, valid, test))
    for name in NAMES:
        if folder.resolve().name == name.replace("-", "_"):
            arrays["ogb_name"] = np.array(name)
    return arrays
