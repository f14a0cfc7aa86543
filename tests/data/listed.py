"""Edges by the ids of their ends, for comparing a loaded graph with its file."""

from collections import Counter
from pathlib import Path

import dgl

PAIRS = [(str(n), str((n + 1) % 12)) for n in range(12)] + [("0", "6"), ("0", "3"), ("0", "9"), ("2", "8")]


def saved(text, name="edges.csv"):
    Path(name).write_text(text, "utf-8")
    return name


def both_ways(pairs):
    return {ends for u, v in pairs for ends in ((u, v), (v, u))}


def listed_edges(data):
    """How often each (source, target, relation, weight) occurs."""
    graph, ids = data.graph, data.id_texts().to_pylist()
    count, fields = graph.num_edges(), graph.edata
    relations = [graph.relation_names[at] for at in fields[dgl.ETYPE]] if dgl.ETYPE in fields else [None] * count
    ends = ([ids[node] for node in side] for side in graph.edges(order="eid"))
    return Counter(zip(*ends, relations, fields["w"].tolist() if "w" in fields else [1] * count, strict=True))
