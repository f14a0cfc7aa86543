"""OGB's node and molecule data sets, read from their own `raw/` and `split/` files."""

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

from dglgcl._utils.errors import InputError

from .assembly import Arrays, collection_arrays, feature_arrays, graph_arrays, split_arrays
from .dataset import UNLABELLED, Split

_MOLECULES = "bace bbbp clintox muv pcba sider tox21 toxcast hiv esol freesolv lipo"
NAMES = ("ogbn-arxiv", "ogbn-products", *(f"ogbg-mol{name}" for name in _MOLECULES.split()))
SHA256 = {"ogbn-arxiv": "49f85c801589ecdcc52cfaca99693aaea7b8af16a9ac3f41dd85a5f3193fe276"}
"""Of the archives. OGB publishes none; this one is what other projects record."""


def _package(name: str) -> str:
    return "graphproppred" if name.startswith("ogbg") else "nodeproppred"


def metadata(name: str) -> dict[str, str]:
    """A data set's column of ogb's own table, read without importing the package."""
    with Path(str(distribution("ogb").locate_file(f"ogb/{_package(name)}/master.csv"))).open(newline="") as file:
        return {row[""]: row[name] for row in csv.DictReader(file)}


def offline_import(module: str) -> Any:
    """Importing ogb starts a thread that asks the network for updates, unless `outdated` is missing."""
    hidden = "outdated" not in sys.modules
    if hidden:
        sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module(module)
    finally:
        if hidden:
            del sys.modules["outdated"]


def evaluator(name: str) -> Any:
    return offline_import(f"ogb.{_package(name)}").Evaluator(name)


def address(name: str) -> str:
    return metadata(name)["url"].replace("http://snap.stanford.edu/", "https://snap.stanford.edu/")


def files(folder: Path) -> list[Path]:
    raw = sorted(folder.glob("raw/[!.]*.csv.gz"))
    return raw and raw + sorted(folder.glob("split/[!.]*/[!.]*.csv.gz"))


def _split_folder(folder: Path, name: str | None) -> Path | None:
    """The one that OGB's table names or, for another data set, the only one."""
    found = sorted({file.parent for file in folder.glob("split/[!.]*/train.csv.gz")})
    if name and found:
        return folder / "split" / metadata(name)["split"]
    if len(found) > 1:
        raise InputError(f"{folder} has the splits {', '.join(one.name for one in found)}; keep only one in split/")
    return found[0] if found else None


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


def _molecules(raw: Path, sizes: NDArray[Any], name: str | None) -> Arrays:
    edges, counts = _table(raw / "edge.csv.gz", np.int64), _table(raw / "num-edge-list.csv.gz", np.int64)[:, 0]
    atoms, bonds = (_table(raw / f"{part}-feat.csv.gz", np.int16) for part in ("node", "edge"))
    if len(counts) != len(sizes) or len(atoms) != sizes.sum() or not len(edges) == len(bonds) == counts.sum():
        raise InputError(f"the numbers of nodes, edges and feature rows in {raw} do not agree")
    arrays = collection_arrays(edges.T + np.repeat(sizes.cumsum() - sizes, counts), sizes, bonds) | {"features": atoms}
    labels = _table(raw / "graph-label.csv.gz", np.float32)
    if len(labels) != len(sizes):
        raise InputError(f"{raw / 'graph-label.csv.gz'} has {len(labels)} rows for {len(sizes)} graphs")
    metric = metadata(name)["eval metric"].replace("rocauc", "roc_auc") if name else "roc_auc"
    if labels.shape[1] == 1 and np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        return arrays | {
            "labels": np.nan_to_num(labels[:, 0], nan=UNLABELLED).astype(np.int64),
            "metric": np.array(metric),
        }
    if name is None:
        raise InputError(
            f"OGB scores a table of properties by its name, so call the folder ogbg_mol..., not {raw.parent.name}"
        )
    return arrays | {"properties": labels, "metric": np.array(metric)}


def _one_graph(raw: Path, sizes: NDArray[Any]) -> Arrays:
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
    return arrays


def read(folder: Path) -> Arrays:
    raw, name = folder / "raw", next((name for name in NAMES if folder.resolve().name == name.replace("-", "_")), None)
    sizes = _table(raw / "num-node-list.csv.gz", np.int64)[:, 0]
    arrays = _one_graph(raw, sizes) if len(sizes) == 1 else _molecules(raw, sizes, name)
    if split := _split_folder(folder, name):
        train, valid, test = (_table(split / f"{part}.csv.gz", np.int64)[:, 0] for part in Split._fields)
        arrays |= split_arrays((train, valid, test))
    return arrays | ({"ogb_name": np.array(name)} if name else {})
