"""Which reader a user's file gets, by its role and its name."""

from pathlib import Path

from dglgcl._inputs import packed, unpacked
from dglgcl._utils.progress import Progress
from dglgcl.data import smiles
from dglgcl.data.assembly import Arrays, features_in, reading, texts_in
from dglgcl.data.cache import cached

from . import adjacency, dgl_file
from .arrays import checked_features, is_array_file, load_array, read_arrays
from .attributed import read_attributed
from .cells import ending
from .edges import holds_edges, read_edges, refuse_neighbour_lists, settle_typed_header
from .joining import NodeRows
from .networks import is_network
from .nodes import read_features
from .options import ReadOptions
from .table import Table


def read_data(path: Path, options: ReadOptions, features: NodeRows | None) -> Arrays:
    if path.suffix.lower() in dgl_file.SUFFIXES:
        return dgl_file.read_dgl_file(path, options)
    if is_array_file(path):
        return read_arrays(path, options)
    if is_network(path):
        return read_attributed(path, options)
    if options.kind == "adjacency" or (ending(path) in adjacency.ENDINGS and not (options.kind or options.is_literal)):
        return adjacency.read_adjacency(path, options)
    table = Table(path, options)
    if not options.kind and (column := table.named(["smiles"])) is not None:
        return smiles.read(path, table.text(column).fill_null("").to_pylist()) | packed("notes", [table.account()])
    settle_typed_header(table)
    refuse_neighbour_lists(table)
    if (features and not options.kind) or holds_edges(table):
        return read_edges(table, features and features.ids)
    return read_features(table)


def feature_rows(path: Path, options: ReadOptions, progress: Progress) -> NodeRows:
    with reading(path):
        if is_array_file(path):
            values, ids = load_array(path, options)
            return NodeRows(path, options, ids, checked_features(path, values))
        arrays = cached(path, [path], lambda: read_features(Table(path, options)), progress, options)
    ids, labels = (unpacked(arrays[name]) if name in arrays else None for name in ("node_names", "label_texts"))
    notes, names = texts_in(arrays, "notes"), texts_in(arrays, "feature_names")
    return NodeRows(path, options, ids, features_in(arrays), notes, names, labels, texts_in(arrays, "asked_for"))
