"""GraphML, GEXF, GML and Pajek, read by NetworkX, as a table of nodes and a table of edges."""

import gzip
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

import pyarrow as pa

from dglgcl._graph import check_size
from dglgcl._inputs import as_text, kind_of
from dglgcl._utils.errors import InputError

from . import words
from .cells import ending, read_lines
from .options import ReadOptions

_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty")
_DRAWING = (
    "x y z pos position shape shapetype color colour fill viz graphics width height font fontsize style "
    "ic bc bw lc la lr lphi fos phi xfact yfact ssize"
)
_GEPHI_DRAWING = {"r", "g", "b", "size"}
_NAMES = ("label", "name")
_GROUPS = ("group", "community", "club", "cluster", "modularityclass", "gt", "category", "value")


class Network(NamedTuple):
    nodes: pa.Table
    """The first column is `id`."""
    edges: pa.Table
    directed: bool
    note: str


def _content(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()


def is_network(path: Path) -> bool:
    """Plain edge lists are called .net too."""
    if ending(path) in (".net", ".paj"):
        return bool(re.search(rb"(?im)^\W*\*vertices\s", _content(path)))
    return ending(path) in (".graphml", ".gexf", ".gml")


def _checked_xml(path: Path) -> io.BytesIO:
    """Entities can be declared only in a DOCTYPE, so the parser that follows expands none."""
    content, parser, inside, graphs = _content(path), expat.ParserCreate(), list[str](), list[str]()

    def refuse(*_: object) -> None:
        raise InputError(f"{path} has a DOCTYPE, which can declare entities, and those are not read; delete it")

    def enter(name: str, _: object) -> None:
        inside.append(name)
        graphs.extend(inside[1:] if inside[1:] == ["graph"] else ())

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse, enter
    parser.EndElementHandler = lambda _: inside.pop()
    parser.Parse(content, True)
    if len(graphs) > 1:
        raise InputError(f"{path} holds {len(graphs)} graphs; save each in a file of its own")
    return io.BytesIO(content)


def _gml(nx: Any, text: str) -> Any:
    """NetworkX refuses a repeated edge unless the file announces it, and would take 1e-05 for 1."""
    text = re.sub(r"(?m)(^|\s)graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    return nx.parse_gml(
        re.sub(r'"[^"]*"|(?<=[\s+-])(\d+)(?=[eE][+-]?\d)', lambda m: m[0] + "." * bool(m[1]), text), None
    )


def _pajek(nx: Any, text: str) -> Any:
    """Section by section, as NetworkX reads all edges as the first section's, and merges nodes of one label."""
    graph, parts = nx.MultiDiGraph(), []
    for section in re.split(r"(?m)^[ \t]*\*", text)[1:]:
        head, *lines = [line for line in section.split("\n") if line.strip() and not line.lstrip().startswith("%")]
        kind, *about = head.lower().split()
        if kind == "vertices" and not graph:
            check_size(int(about[0]), 0)
            graph.add_nodes_from(map(str, range(1, int(about[0]) + 1)))
            for line in lines:
                number, *cells = (cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line))
                more = cells[4:] if cells[3:4] and cells[3] in _SHAPES else []
                graph.nodes[number].update(zip(["label", *more[::2]], cells[:1] + more[1::2], strict=False))
        elif kind in ("arcs", "edges", "matrix", "arcslist", "edgeslist"):
            if kind.endswith("list"):
                part = nx.parse_adjlist(lines, create_using=nx.MultiDiGraph)
            else:
                numbers = [f"{node} {node}" for node in graph] if kind == "matrix" else []
                part = nx.parse_pajek([f"*vertices {len(numbers)}", *numbers, f"*{kind}", *lines])
            if strangers := sorted(part.nodes - graph.nodes):
                raise ValueError(f"an edge names {strangers[0]!r}, which is no vertex's number")
            if named := re.search(r':\s*(\d+)\s*(?:"(.*)")?', head):
                nx.set_edge_attributes(part, named[2] or named[1], "relation")
            parts += [(part, kind.startswith("edges"))] if part.number_of_edges() else []
        elif kind != "network":
            raise ValueError(f"only one network is read, and no section *{kind} after it")
    graph = graph.to_undirected() if all(both_ways for _, both_ways in parts) else graph
    for part, both_ways in parts:
        part = part.to_undirected().to_directed() if both_ways and graph.is_directed() else part
        graph.add_edges_from(part.edges(data=True))
    return graph


def _graph(path: Path, options: ReadOptions) -> Any:
    import networkx as nx  # Only these formats need it, and it is slow to import.

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if reader := {".graphml": nx.read_graphml, ".gexf": nx.read_gexf}.get(ending(path)):
                return reader(_checked_xml(path))
            return (_gml if ending(path) == ".gml" else _pajek)(nx, "\n".join(read_lines(path, options).to_pylist()))
    except (nx.NetworkXError, expat.ExpatError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _columns(rows: Sequence[dict[str, Any]], defaults: dict[str, Any]) -> dict[str, pa.Array]:
    """The attributes that are single values, and no part of a drawing."""
    names, columns = dict.fromkeys(name for row in (defaults, *rows) for name in row), {}
    drawing = {*_DRAWING.split(), *(_GEPHI_DRAWING if names.keys() >= _GEPHI_DRAWING else ())}
    for name in (name for name in names if name and words.word(name) not in drawing):
        values = [None if (value := row.get(name, defaults.get(name))) == "" else value for row in rows]
        kinds = {type(value) for value in values if value is not None}
        if kinds and kinds <= {int, float, bool, str}:
            exact = kinds in ({float}, {int, float})
            cells = [value if value is None else float(value) if exact else str(value) for value in values]
            columns[name] = pa.array(cells)
    return columns


def _are_classes(values: pa.Array) -> bool:
    distinct = values.drop_null().unique().to_pylist()
    return 2 <= len(distinct) <= len(values) / 2 and all(isinstance(one, str) or one % 1 == 0 for one in distinct)


def _is_informative(name: str, cells: pa.Array) -> bool:
    """A graph whose only features were constant, ids or its two sides would do worse than with none."""
    if len(cells.unique()) < 2 or name == "bipartite" or words.ID_OF_SOMETHING.fullmatch(name):
        return False
    return bool(words.may_be_numbers(as_text(cells)).all()) or kind_of(pa.field(name, cells.type), cells) != "ids"


def read_network(path: Path, options: ReadOptions) -> Network:
    graph, notes = _graph(path, options), []
    columns = _columns([data for _, data in graph.nodes(data=True)], graph.graph.get("node_default", {}))
    columns["id"] = pa.array(map(str, graph), pa.string())
    names = [name for wanted in _NAMES for name in columns if words.word(name) == wanted]
    unique = [name for name, cells in columns.items() if len(cells.drop_null().unique()) == len(graph)]
    # GML and Pajek must number their nodes, and igraph calls them n0, n1 and so on.
    counted = ending(path) not in (".graphml", ".gexf") or all(re.fullmatch(r"n\d+", node) for node in graph)
    if (chosen := options.id or next((name for name in names if counted and name in unique), "id")) not in unique:
        raise options.ask(path, f"no attribute {chosen!r} tells all nodes apart", *(f"id={name}" for name in unique))
    ids = columns.pop(chosen).cast(pa.string())
    asked = {options.column, *options.ignore, *options.text, *options.categories}
    unused = {"id", *(name for name in names if name in columns and not _are_classes(columns[name]))} - asked
    unused |= {name for name, cells in columns.items() if not _is_informative(name, cells)} - asked
    columns = {name: cells for name, cells in columns.items() if name not in unused}
    notes += [f"ids from {chosen!r}"]
    if words.position(list(columns), words.LABEL) is None and not options.column:
        groups = [name for wanted in _GROUPS for name in columns if words.word(name) == wanted and name not in asked]
        if group := next((name for name in groups if _are_classes(columns[name])), None):
            columns["label"] = columns.pop(group)
            notes += [f"{group!r} as the column 'label'"]

    id_of, listed = dict(zip(graph, ids.to_pylist(), strict=True)), list(graph.edges(data=True))
    ends = {name: pa.array([id_of[edge[at]] for edge in listed], pa.string()) for at, name in enumerate(words.ENDS)}
    on_edges = _columns([edge[2] for edge in listed], graph.graph.get("edge_default", {}))
    on_edges = {name: cells for name, cells in on_edges.items() if name not in ("id", *words.ENDS)}
    if "value" in on_edges and words.position(list(on_edges), words.WEIGHT) is None and not options.weight:
        on_edges |= (
            {"weight": on_edges.pop("value")} if words.may_be_numbers(on_edges["value"].cast("string")).all() else {}
        )
    for name in (name for name in on_edges if words.word(name) in words.WEIGHT):
        on_edges[name] = on_edges[name].fill_null(pa.scalar(1).cast(on_edges[name].type))
    note = f"{path.name}: {len(graph):,} nodes and {len(listed):,} edges, with {' and '.join(notes)}"
    return Network(pa.table({"id": ids} | columns), pa.table(ends | on_edges), graph.is_directed(), note)
