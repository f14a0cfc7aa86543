"""A file that holds a graph together with its nodes' features and labels."""

from pathlib import Path

from dglgcl._inputs import as_text, packed, places, unpacked
from dglgcl._utils.errors import InputError
from dglgcl.data.assembly import Arrays, texts_in

from . import words
from .edges import read_edges
from .labels import label_texts
from .networks import read_network
from .nodes import read_features
from .options import ReadOptions
from .table import Table


def read_attributed(path: Path, options: ReadOptions) -> Arrays:
    if options.bipartite or options.kind == "adjacency":
        raise InputError(f"{path} names each node once and lists its edges, so bipartite and kind do not apply")
    nodes, edges, directed, note = read_network(path, options)
    arrays, own = (
        {},
        options.model_copy(update={"id": "id", "bipartite": False, "source": "source", "target": "target"}),
    )
    if options.kind != "features":
        if not len(edges):
            raise options.ask(path, "it has no edges", "kind=features")
        ids = as_text(nodes["id"])
        arrays = read_edges(Table(path, own, edges), alone=ids, directed=directed, account=note)
        if len(found := places(unpacked(arrays["node_names"]), ids)) < len(ids):
            raise InputError(f"{path}: two ids differ only in how an accent is stored")
        nodes = nodes.take(found)
    table = Table(path, own, nodes)
    label = table.named(words.LABEL)
    if {*range(table.width)} - {0, label, *map(table.chosen, options.ignore)} or not arrays:
        about_nodes = read_features(table)
        return arrays | about_nodes | packed("notes", texts_in(arrays, "notes") + texts_in(about_nodes, "notes")[:1])
    return arrays | ({} if label is None else packed("label_texts", label_texts(table, label)))
