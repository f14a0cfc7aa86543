"""Between DGL graphs, which users see, and the sparse matrices that the kernels take."""

import torch
import xxhash
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dglgcl_kernels import MAX_ENTRIES, Pattern, SparseMatrix, inverse_sqrt

from ._dgl import dgl
from .devices import CPU, fits, place
from .errors import InputError
from .limits import gib, require_memory
from .schema import graph_ids

MAX_NODES = MAX_ENTRIES - 1
_SORTING_BYTES = 64  # About half of an edge's peak in `undirected`, which has the device to itself.
_BYTES_FOR_A_NODE = 64  # Its offsets, features and smallest embedding.
_clean = WeakIdKeyDictionary()


def check_size(num_nodes: int, num_edges: int) -> None:
    advice = "ids in an array must number the nodes from 0 without large gaps; an edge list in text may have any ids"
    if num_nodes > MAX_NODES or 2 * num_edges > MAX_ENTRIES:
        needed = gib(_BYTES_FOR_A_NODE * num_nodes + 16 * num_edges)
        raise InputError(
            f"{num_nodes:,} nodes and {num_edges:,} edges would need at least {needed} of memory, "
            f"and are past the limit of 2^31 nodes, 2^30 edges; {advice}"
        )
    require_memory(_BYTES_FOR_A_NODE * num_nodes, f"{num_nodes:,} nodes", advice)


def undirected(sources: Tensor, targets: Tensor, num_nodes: int, weights: Tensor | None = None) -> SparseMatrix:
    """Both directions of each edge, once, without loops. Of repeated weights the largest is kept."""
    check_size(num_nodes, len(sources))
    for ids in (sources, targets):
        if len(ids) and not 0 <= ids.min() <= ids.max() < num_nodes:
            raise InputError(f"edges name nodes from {int(ids.min())} to {int(ids.max())}, but there are {num_nodes}")
    ends = sources.int(), targets.int()
    grouped, positions = Pattern.from_pairs(torch.cat(ends), torch.cat(ends[::-1]), (num_nodes, num_nodes))
    ordered, moved = grouped.transposed
    del grouped
    first = torch.ones(ordered.num_entries, dtype=torch.bool, device=ordered.device)
    first[1:] = (ordered.indices[1:] != ordered.indices[:-1]) | (ordered.rows[1:] != ordered.rows[:-1])
    pattern, kept = ordered.select(first & (ordered.indices != ordered.rows))
    if weights is None:
        return SparseMatrix.ones(pattern.as_symmetric())
    run = first.cumsum(0) - 1
    largest = weights.new_zeros(len(run)).scatter_reduce_(0, run, weights.repeat(2)[positions[moved]], "amax")
    return with_symmetry(SparseMatrix(pattern, largest[run[kept]]).select(largest[run[kept]] > 0))


def undirected_with_origins(sources: Tensor, targets: Tensor, num_nodes: int) -> tuple[Pattern, Tensor]:
    """Also, for each entry, the last of the edges that it comes from."""
    numbered = undirected(sources, targets, num_nodes, torch.arange(1, len(sources) + 1))
    return numbered.pattern, numbered.values - 1


def with_symmetry(matrix: SparseMatrix) -> SparseMatrix:
    """Tell the kernels that this matrix's pattern is symmetric."""
    return SparseMatrix(matrix.pattern.as_symmetric(), matrix.values)


def edge_weights(graph: dgl.DGLGraph) -> Tensor | None:
    name = next((name for name in ("w", "weight") if name in graph.edata), None)
    if name is None or graph.num_edges() == 0:
        return None
    weights = graph.edata[name].detach().float()
    if weights.numel() != graph.num_edges():
        raise InputError(f'edata["{name}"] needs one weight for each edge, but has shape {tuple(weights.shape)}')
    if not (weights.isfinite() & (weights >= 0)).all():
        raise InputError(f'the edge weights in edata["{name}"] must be finite and not negative')
    return weights.reshape(-1)


def check_graph(graph: dgl.DGLGraph) -> None:
    if not isinstance(graph, dgl.DGLGraph):
        raise InputError(f"graph must be a DGLGraph, not {type(graph).__name__}")
    if not graph.is_homogeneous:
        raise InputError("graph must have one node type and one edge type; see dgl.to_homogeneous")


def node_keys(graph: dgl.DGLGraph) -> Tensor | None:
    """A number for each node that outlasts renumbering: from its id in a file or table, or in a parent graph."""
    if (ids := graph_ids(graph)) is None:
        keys = graph.ndata.get(dgl.NID)
    elif ids.dtype.kind in "iu":
        keys = torch.from_numpy(ids.astype("int64"))
    else:
        keys = torch.tensor([_key_of(str(one)) for one in ids])
    return keys.long() if keys is not None and len(keys.unique()) == len(keys) else None


def _key_of(text: str) -> int:
    """A file's whole numbers are held as text once one other id joins them, and must keep their keys."""
    is_number = text.isdecimal() and len(text) < 19 and text == str(int(text))
    return int(text) if is_number else xxhash.xxh64_intdigest(text.encode()) >> 1


def edges_of(graph: dgl.DGLGraph) -> tuple[Tensor, Tensor]:
    # Asking the caller's graph itself could add a format to it, and `formats` shares the arrays.
    return graph.formats("coo").edges(order="eid")


def to_adjacency(graph: dgl.DGLGraph, device: torch.device = CPU, weighted: bool = True) -> SparseMatrix:
    """The graph as the methods need it: undirected, without repeats or loops, weighted by edata["w"] if present."""
    check_graph(graph)
    if not graph.num_nodes():
        raise InputError("the graph has no nodes")
    weights = edge_weights(graph) if weighted else None
    index, pattern = _clean.get(graph, (None, None))
    if weights is None and index is graph._graph:  # DGL replaces the index when nodes or edges change.
        return place(SparseMatrix.ones(pattern.as_symmetric()), device)
    site = device if fits(_SORTING_BYTES * graph.num_edges(), device) else CPU
    sources, targets = (ends.to(site) for ends in edges_of(graph))
    return place(undirected(sources, targets, graph.num_nodes(), None if weights is None else weights.to(site)), device)


def sharing_graph(clean: Pattern) -> dgl.DGLGraph:
    """A graph on the arrays of what `undirected` gave. `to_adjacency` gives them back, so mapped ones stay mapped."""
    graph = dgl.graph(("csc", (*clean.arrays, clean.indices[:0])), num_nodes=clean.num_rows)
    _clean[graph] = graph._graph, clean
    return graph


def to_block(matrix: SparseMatrix) -> dgl.DGLGraph:
    """With the values in edata["w"], gradient and all."""
    pattern = matrix.pattern
    try:
        block = dgl.create_block((pattern.indices.long(), pattern.rows.long()), pattern.num_columns, pattern.num_rows)
    except dgl.DGLError as error:
        if matrix.values.is_cpu:
            raise
        raise InputError(
            "your encoder gets DGL's blocks, which on a GPU need its CUDA build; set device='cpu'"
        ) from error
    block.edata["w"] = matrix.values
    return block


def from_block(block: dgl.DGLGraph) -> tuple[Pattern, Tensor]:
    """The edges of a block or graph as they are, and the id of each entry's edge."""
    sources, targets = block.edges(order="eid")
    return Pattern.from_pairs(targets, sources, (block.num_dst_nodes(), block.num_src_nodes()))


def to_dgl(pattern: Pattern, weights: Tensor | None = None) -> dgl.DGLGraph:
    """On the CPU, where every build of DGL can hold it."""
    edges = pattern.indices.cpu().long(), pattern.rows.cpu().long()
    graph = dgl.graph(edges, num_nodes=pattern.num_rows)
    if weights is not None:
        graph.edata["w"] = weights.detach().to(CPU, copy=True)
    return graph


def normalized(matrix: SparseMatrix, degrees: Tensor | None = None) -> SparseMatrix:
    """D^-1/2 A D^-1/2, with gradients through D. `degrees` has one value for each column."""
    scales = inverse_sqrt(matrix.row_sums() if degrees is None else degrees)
    return matrix.mapped(lambda i, j, values: values * (scales.index_select(0, i) * scales.index_select(0, j)))


def mean_one(matrix: SparseMatrix) -> SparseMatrix:
    """Weights in any unit become comparable with a self-loop of weight one."""
    if not len(matrix.values) or torch.stack(torch.aminmax(matrix.values)).eq(1).all():
        return matrix
    return matrix.with_values((matrix.values / matrix.values.mean(dtype=torch.float64)).float())


def with_loops(adjacency: SparseMatrix) -> SparseMatrix:
    return mean_one(adjacency) + SparseMatrix.identity(len(adjacency), adjacency.device)


def gcn_operator(adjacency: SparseMatrix, self_weight: float = 0.0) -> SparseMatrix:
    return with_self_weight(normalized(with_loops(adjacency)), self_weight)


def mean_operator(matrix: SparseMatrix) -> SparseMatrix:
    """D^-1 A. A row of zeros stays zero."""
    scales = 1 / matrix.row_sums().clamp(min=1e-30)
    return matrix.mapped(lambda rows, _, values: values * scales.index_select(0, rows))


def with_self_weight(operator: SparseMatrix, share: float) -> SparseMatrix:
    """(1 - share) P + share I, for a P that has every loop. A node of high degree then keeps its own features."""
    if not share:
        return operator
    return operator.mapped(lambda rows, columns, values: (1 - share) * values + share * (rows == columns))


def symmetric_shares(ids: Tensor) -> SparseMatrix:
    """(T + T^T) / 2, where row i of T is one at the distinct ids[i]."""
    chosen_by = Pattern.from_table(ids, len(ids)).transposed[0]
    halves = torch.full((chosen_by.num_entries,), 0.5, device=ids.device)
    return with_symmetry(SparseMatrix(chosen_by.transposed[0], halves) + SparseMatrix(chosen_by, halves))
