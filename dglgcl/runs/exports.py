"""Embeddings and graphs as files for other programs, with each node's own id."""

import contextlib
from collections.abc import Iterator
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import torch
from torch import Tensor

from dglgcl._graph import check_graph, dgl, edges_of
from dglgcl._inputs import as_node_ids, without_type
from dglgcl._utils.dgl_patches import is_cut_short
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import atomically, save_array

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLES = (*_SEPARATORS, ".parquet")
EMBEDDING_FORMATS, GRAPH_FORMATS = (".npy", *TABLES), (*TABLES, ".dgl", ".bin")
_VALUES_AT_ONCE = 2**22
_FORMULA = "^(\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"


def checked_format(path: Path, formats: tuple[str, ...]) -> str:
    if path.suffix.lower() not in formats:
        raise InputError(f"the name of the file must end in one of {', '.join(formats)}, not be {path.name!r}")
    return path.suffix.lower()


def _id_column(ids: Any, size: int, suffix: str) -> pa.Array:
    """In a file that a spreadsheet opens, an apostrophe keeps text from running as a formula."""
    given = np.arange(size) if ids is None else ids.numpy() if isinstance(ids, Tensor) else ids
    whole = getattr(given, "dtype", object) != np.dtype(object) or all(isinstance(one, Integral) for one in given)
    column = pa.array(given if whole else list(map(str, given)))
    if len(column) != size:
        raise InputError(f"there are {len(column):,} ids for {size:,} rows")
    if suffix not in _SEPARATORS or pa.types.is_integer(column.type):
        return column
    return pc.replace_substring_regex(column.cast(pa.string()), _FORMULA, "'\\1")


def _identities(ids: Any, types: Any, size: int, suffix: str) -> pa.Table:
    """With types, `user:3` becomes the id 3 and the type `user`."""
    if types is None:
        return pa.table({"id": _id_column(ids, size, suffix)})
    kinds = _id_column(np.asarray(types, object), size, suffix)
    bare = as_node_ids(without_type(types, _id_column(ids, size, "")))
    return pa.table({"id": _id_column(bare, size, suffix), "type": kinds})


def _write_table(path: Path, pieces: Iterator[pa.Table], ids: pa.Table) -> None:
    first, suffix = next(pieces), path.suffix.lower()
    with atomically(path) as draft, draft.open("wb") as file:
        if suffix in _SEPARATORS:
            if any(pa.types.is_string(one.type) and not pc.all(pc.string_is_ascii(one)).as_py() for one in ids.columns):
                file.write("\ufeff".encode())  # Without it, Excel garbles accents.
            options = pyarrow.csv.WriteOptions(delimiter=_SEPARATORS[suffix])
            writer = pyarrow.csv.CSVWriter(file, first.schema, write_options=options)
        else:
            writer = pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=False)
        with writer:
            for piece in chain([first], pieces):
                writer.write_table(piece)


def _slices(rows: int, width: int) -> Iterator[slice]:
    height = _VALUES_AT_ONCE // width + 1
    return (slice(start, start + height) for start in range(0, max(1, rows), height))


def export_embeddings(vectors: Tensor, path: str | PathLike[str], ids: Any = None, types: Any = None) -> None:
    """As .parquet, .csv or .tsv, with the columns id, dim_0, dim_1 and so on; or as .npy, which has no ids.

    With `types`, such as a data set's `node_types`, a column `type` follows the id.
    """
    path, rows = Path(path), torch.as_tensor(vectors).float().numpy(force=True)
    if (suffix := checked_format(path, EMBEDDING_FORMATS)) == ".npy":
        return save_array(path, rows)
    nodes = _identities(ids, types, len(rows), suffix)
    names = [*nodes.column_names, *(f"dim_{at}" for at in range(rows.shape[1]))]
    pieces = (pa.table([*nodes[some].columns, *rows[some].T.copy()], names) for some in _slices(*rows.shape))
    _write_table(path, pieces, nodes)


def export_graph(graph: dgl.DGLGraph, path: str | PathLike[str], ids: Any = None, types: Any = None) -> None:
    """As .parquet, .csv or .tsv, with the columns source, target and weight; or as .dgl or .bin, for `dgl.load_graphs`.

    Every edge is written, so an undirected graph has both directions. A DGL file holds ids only if they are integers.
    With `types`, a table has source_type and target_type too.
    """
    check_graph(graph)
    suffix = checked_format(path := Path(path), GRAPH_FORMATS)
    nodes = _identities(ids, types, graph.num_nodes(), suffix)
    if suffix not in TABLES:
        with graph.local_scope(), atomically(path) as draft:
            if pa.types.is_integer(nodes["id"].type):
                graph.ndata["id"] = torch.tensor(nodes["id"].to_numpy())
            if types is not None:
                graph.ndata[dgl.NTYPE] = torch.tensor(
                    nodes["type"].combine_chunks().dictionary_encode().indices.to_numpy()
                )
            with contextlib.suppress(dgl.DGLError):
                dgl.save_graphs(str(draft), [graph])
            if is_cut_short(draft):
                raise OSError(0, "the file was cut short, so the disk may be full")
        return
    ends, weights = [side.numpy(force=True) for side in edges_of(graph)], graph.edata.get("w")

    def piece(some: slice) -> pa.Table:
        columns = {
            f"{end}{'_type' * (name == 'type')}": nodes[name].take(side[some])
            for name in nodes.column_names
            for end, side in zip(("source", "target"), ends, strict=True)
        }
        return pa.table(columns | ({} if weights is None else {"weight": weights[some].numpy(force=True).ravel()}))

    _write_table(path, map(piece, _slices(graph.num_edges(), 3)), nodes)
