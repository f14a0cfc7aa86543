"""OGB's node and molecule data sets, read from their own `raw/` and `split/` files."""

import csv
import gzip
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

from .assembly import (
    Arrays,
    collection_arrays,
    counted_node_arrays,
    feature_arrays,
    graph_arrays,
    relation_arrays,
    split_arrays,
)
from .dataset import UNLABELLED, Split
from .streams import joined, npz_arrays

_MOLECULES = "bace bbbp clintox muv pcba sider tox21 toxcast hiv esol freesolv lipo"
NAMES = (
    "ogbn-arxiv",
    "ogbn-products",
    "ogbn-papers100M",
    "ogbn-mag",
    "ogbn-proteins",
    *(f"ogbg-mol{name}" for name in _MOLECULES.split()),
)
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
    binary = [*folder.glob("raw/data.npz"), *folder.glob("raw/node-label.npz")]
    raw = binary if (folder / "raw/data.npz").exists() else sorted(folder.glob("raw/[!.]*.csv.gz"))
    return raw and raw + sorted(
        file for part in ("raw", "split") for file in folder.glob(f"{part}/[!.]*/**/[!.]*.csv.gz")
    )


def _split_folder(folder: Path, name: str | None) -> Path | None:
    """The one that OGB's table names or, for another data set, the only one."""
    found = sorted(
        {folder.joinpath(*file.relative_to(folder).parts[:2]) for file in folder.glob("split/[!.]*/**/train.csv.gz")}
    )
    if name and found:
        return folder / "split" / metadata(name)["split"]
    if len(found) > 1:
        raise InputError(f"{folder} has the splits {', '.join(one.name for one in found)}; keep only one in split/")
    return found[0] if found else None


def is_stand_in(folder: Path) -> bool:
    """A folder of generated data in OGB's layout says so in its release note."""
    return any(b"stand-in" in note.read_bytes().lower() for note in folder.glob("RELEASE_v*.txt"))


def _table(path: Path, dtype: type[np.generic]) -> NDArray[Any]:
    read = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=2**22)
    try:
        with pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=True)) as start:
            types = dict.fromkeys(start.schema.names, pa.from_numpy_dtype(dtype))
        convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""] if dtype is np.float32 else [])
        with pyarrow.csv.open_csv(path, read, convert_options=convert) as batches:
            return joined(np.asarray(batch.to_tensor(null_to_nan=dtype is np.float32)) for batch in batches)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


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


def _edges(folder: Path) -> NDArray[Any]:
    edges, listed = _table(folder / "edge.csv.gz", np.int32), _table(folder / "num-edge-list.csv.gz", np.int64).item()
    if len(edges) != listed:
        raise InputError(f"{folder / 'edge.csv.gz'} has {len(edges)} rows, but num-edge-list says {listed}")
    return edges.T


def _rows(path: Path, count: int) -> NDArray[Any] | None:
    if not path.exists():
        return None
    if len(rows := _table(path, np.float32)) != count:
        raise InputError(f"{path} has {len(rows)} rows, where {count} are needed")
    return rows


def _label_arrays(raw: Path, labels: NDArray[Any]) -> Arrays:
    if labels.shape[1] == 1:
        return {"labels": np.nan_to_num(labels[:, 0], nan=UNLABELLED).astype(np.int64)}
    if not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise InputError(f"the node labels in {raw} must be one class for each node, or columns of 0 and 1")
    return {"properties": labels, "metric": np.array("roc_auc")}


def _split(folder: Path, count: int, first: int = 0) -> Arrays:
    """Of `count` rows, which follow `first` others."""
    parts = [_table(folder / f"{part}.csv.gz", np.int64)[:, 0] for part in Split._fields]
    for name, ids in zip(Split._fields, parts, strict=True):
        if not 0 <= ids.min() <= ids.max() < count:
            raise InputError(f"{folder / name}.csv.gz must hold ids from 0 to {count - 1}")
    train, valid, test = (first + ids for ids in parts)
    return split_arrays((train, valid, test))


def _one_graph(raw: Path, size: int) -> Arrays:
    arrays = graph_arrays(edges := _edges(raw), size)
    features = _rows(raw / "node-feat.csv.gz", size)
    if features is None and (on_edges := _rows(raw / "edge-feat.csv.gz", edges.shape[1])) is not None:
        # As in OGB's examples for ogbn-proteins: the mean over a node's edges.
        sums = [sum(np.bincount(ends, column, size) for ends in edges) for column in on_edges.T]
        features = np.stack(sums, 1) / np.bincount(edges.ravel(), minlength=size).clip(1)[:, None]
    arrays |= {} if features is None else feature_arrays(features)
    return arrays | ({} if (labels := _rows(raw / "node-label.csv.gz", size)) is None else _label_arrays(raw, labels))


def _binary_graph(raw: Path) -> tuple[Arrays, int]:
    """ogbn-papers100M's layout. Most of its labels are NaN."""
    found = npz_arrays(path := raw / "data.npz", ["num_nodes_list", "num_edges_list", "edge_index", "node_feat"])
    if missing := {"num_nodes_list", "num_edges_list", "edge_index"} - found.keys():
        raise InputError(f"{path} has no {min(missing)}")
    if found["num_nodes_list"].size != 1:
        raise InputError(f"{path} holds {found['num_nodes_list'].size} graphs, and the binary layout is read for one")
    size, listed = found["num_nodes_list"].item(), found["num_edges_list"].item()
    if found["edge_index"].shape != (2, listed):
        raise InputError(f"{path} has an edge_index of {found['edge_index'].shape}, but num_edges_list says {listed}")
    if (labels := raw / "node-label.npz").exists():
        found["node_label"] = npz_arrays(labels, ["node_label"])["node_label"]
    for name in found.keys() & {"node_feat", "node_label"}:
        if found[name].ndim != 2 or len(found[name]) != size:
            raise InputError(f"{name} in {raw} has the shape {found[name].shape}, where {size} rows are needed")
    arrays = graph_arrays(found.pop("edge_index"), size)
    if (x := found.get("node_feat")) is not None:
        is_ready = x.dtype == np.float32 and x.flags.c_contiguous
        blocks = (block.astype(np.float32) for block in np.array_split(x, 1 + x.size // 2**24))
        arrays |= feature_arrays(x if is_ready else joined(blocks))
    return arrays | (_label_arrays(raw, found["node_label"]) if "node_label" in found else {}), size


def _typed_graph(raw: Path, split: Path | None) -> Arrays:
    """ogbn-mag's layout: a folder for each relation, and for each node type that has features, labels or a split."""

    def lines(name: str) -> list[list[str]]:
        return [*filter(None, csv.reader(gzip.decompress((raw / f"{name}.csv.gz").read_bytes()).decode().splitlines()))]

    sizes = {kind: int(size) for kind, size in sorted(zip(*lines("num-node-dict"), strict=True))}
    starts, total = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False)), sum(sizes.values())
    if len([*raw.glob("node-label/*/node-label.csv.gz")]) > 1:
        raise InputError(f"{raw / 'node-label'} has labels for several node types; keep one")
    triples, parts = sorted(lines("triplet-type-list")), []
    for head, relation, tail in triples:
        edges = _edges(folder := raw / "relations" / f"{head}___{relation}___{tail}")
        if edges.min() < 0 or edges[0].max() >= sizes[head] or edges[1].max() >= sizes[tail]:
            raise InputError(f"{folder / 'edge.csv.gz'} names a node that num-node-dict does not count")
        parts.append(edges + np.array([[starts[head]], [starts[tail]]], np.int32))
    short = [relation for _, relation, _ in triples]
    names = [triple[1] if short.count(triple[1]) == 1 else " ".join(triple) for triple in triples]
    relations = np.repeat(np.arange(len(parts), dtype=np.int32), [part.shape[1] for part in parts])
    arrays, features = relation_arrays(np.hstack(parts), total, None, relations, names) | counted_node_arrays(sizes), {}
    for kind, size in sizes.items():
        own = np.arange(total) - starts[kind]
        others = (own < 0) | (own >= size)
        if (rows := _rows(raw / "node-feat" / kind / "node-feat.csv.gz", size)) is not None:
            features[kind] = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]).take(
                pa.array(own, mask=others)
            )
        if (rows := _rows(raw / "node-label" / kind / "node-label.csv.gz", size)) is not None:
            arrays |= _label_arrays(raw, np.where(others[:, None], np.nan, rows[own.clip(0, size - 1)]))
            arrays |= _split(split / kind, size, starts[kind]) if split else {}
    return arrays | (feature_arrays(pa.table(features)) if features else {})


def read(folder: Path) -> Arrays:
    raw, name = folder / "raw", next((name for name in NAMES if folder.resolve().name == name.replace("-", "_")), None)
    split, named = _split_folder(folder, name), {"ogb_name": np.array(name)} if name else {}
    if (raw / "num-node-dict.csv.gz").exists():
        return _typed_graph(raw, split) | named
    if (raw / "data.npz").exists():
        arrays, size = _binary_graph(raw)
        return arrays | (_split(split, size) if split else {}) | named
    sizes = _table(raw / "num-node-list.csv.gz", np.int64)[:, 0]
    arrays = _one_graph(raw, sizes.item()) if len(sizes) == 1 else _molecules(raw, sizes, name)
    return arrays | (_split(split, sizes.item() if len(sizes) == 1 else len(sizes)) if split else {}) | named
