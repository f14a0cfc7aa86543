"""Embeddings and graphs as files for other programs, with each node's own id."""

import contextlib
from collections.abc import Iterator
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import torch
from torch import Tensor

from dglgcl._graph import check_graph, dgl, edges_of
from dglgcl._inputs import as_node_ids, without_type
from dglgcl._utils.dgl_patches import is_cut_short
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import atomically, save_array
from dglgcl._utils.progress import showing_progress
from dglgcl.methods.base import GraphLearner

from .run_folder import RunFolder
from .tables import TABLES, check_out, checked_format, write_table

EMBEDDING_FORMATS, GRAPH_FORMATS = (".npy", *TABLES), (*TABLES, ".dgl", ".bin")
_VALUES_AT_ONCE = 2**22


def _id_column(ids: Any, size: int) -> pa.Array:
    given = np.arange(size) if ids is None else ids.numpy() if isinstance(ids, Tensor) else ids
    whole = getattr(given, "dtype", object) != np.dtype(object) or all(isinstance(one, Integral) for one in given)
    column = pa.array(given if whole else list(map(str, given)))
    if len(column) != size:
        raise InputError(f"there are {len(column):,} ids for {size:,} rows")
    return column


def identities(ids: Any, types: Any, size: int) -> pa.Table:
    """With types, `user:3` becomes the id 3 and the type `user`."""
    if types is None:
        return pa.table({"id": _id_column(ids, size)})
    kinds = _id_column(np.asarray(types, object), size)
    return pa.table({"id": _id_column(as_node_ids(without_type(kinds, _id_column(ids, size))), size), "type": kinds})


def _slices(rows: int, width: int) -> Iterator[slice]:
    height = _VALUES_AT_ONCE // width + 1
    return (slice(start, start + height) for start in range(0, max(1, rows), height))


def export_embeddings(vectors: Tensor, path: str | PathLike[str], ids: Any = None, types: Any = None) -> None:
    """As .parquet, .csv or .tsv, with the columns id, dim_0, dim_1 and so on; or as .npy, which has no ids.

    With `types`, such as a data set's `node_types`, a column `type` follows the id.
    """
    path, rows = Path(path), torch.as_tensor(vectors).float().numpy(force=True)
    if checked_format(path, EMBEDDING_FORMATS) == ".npy":
        return save_array(path, rows)
    nodes = identities(ids, types, len(rows))
    names = [*nodes.column_names, *(f"dim_{at}" for at in range(rows.shape[1]))]
    pieces = (pa.table([*nodes[some].columns, *rows[some].T.copy()], names) for some in _slices(*rows.shape))
    write_table(path, pieces, nodes)


def export_graph(graph: dgl.DGLGraph, path: str | PathLike[str], ids: Any = None, types: Any = None) -> None:
    """As .parquet, .csv or .tsv, with the columns source, target and weight; or as .dgl or .bin, for `dgl.load_graphs`.

    Every edge is written, so an undirected graph has both directions. A DGL file holds ids only if they are integers.
    With `types`, a table has source_type and target_type too.
    """
    check_graph(graph)
    suffix = checked_format(path := Path(path), GRAPH_FORMATS)
    nodes = identities(ids, types, graph.num_nodes())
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

    write_table(path, map(piece, _slices(graph.num_edges(), 3)), nodes)


def export_run(run: RunFolder, out: Path, graph: bool, overwrite: bool, progress: bool) -> None:
    check_out(out, GRAPH_FORMATS if graph else EMBEDDING_FORMATS, overwrite, run.own_and_data_files())
    ids, types, model = run.node_ids(), run.node_types(), run.model("cpu")
    with showing_progress(progress) as shown, shown.task(f"Writing {out.name}"):
        if not graph:
            export_embeddings(run.embeddings((len(ids), model.embedding_dim_)), out, ids, types)
        elif isinstance(model, GraphLearner):
            export_graph(model.learned_graph_, out, ids, types)
        else:
            raise InputError(f"only SUBLIME learns a graph, and {run.folder.name} is a run of {model.title}")
        shown.say(f"Saved the {'learned graph' if graph else 'embeddings'} of {len(ids):,} ids to {out}")
