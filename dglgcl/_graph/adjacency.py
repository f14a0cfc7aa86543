"""Between DGL graphs, which users see, and the sparse matrices that the kernels take."""

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dglgcl._utils.budget import block_bytes, take_in
from dglgcl._utils.devices import CPU, fits, place
from dglgcl._utils.dgl_patches import structure_version
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import gib, require_memory
from dglgcl_kernels import MAX_INT32, Pattern, SparseMatrix, symmetric_pattern, unweighted

from . import dgl
from .operators import with_symmetry

MAX_NODES, MAX_EDGES = MAX_INT32 - 1, 2**36
_SORTING_BYTES = 64  # About half of an edge's peak in `undirected`, which has the device to itself.
_BYTES_FOR_A_NODE = 64  # Its offsets, features and smallest embedding.
_already_undirected = WeakIdKeyDictionary()


def check_size(num_nodes: int, num_edges: int) -> None:
    advice = "ids in an array must number the nodes from 0 without large gaps; an edge list in text may have any ids"
    if num_nodes > MAX_NODES or num_edges > MAX_EDGES:
        needed = gib(_BYTES_FOR_A_NODE * num_nodes + 16 * num_edges)
        raise InputError(
            f"{num_nodes:,} nodes and {num_edges:,} edges would need at least {needed}, "
            f"and are past the limit of 2^31 nodes, 2^36 edges; {advice}"
        )
    require_memory(_BYTES_FOR_A_NODE * num_nodes, f"{num_nodes:,} nodes", advice)


def undirected(sources: Tensor, targets: Tensor, num_nodes: int, weights: Tensor | None = None) -> SparseMatrix:
    """Both directions of each edge, once, without loops. Of repeated weights the largest is kept."""
    check_size(num_nodes, len(sources))
    for ids in (sources, targets):
        if len(ids) and not 0 <= ids.min() <= ids.max() < num_nodes:
            raise InputError(f"edges name nodes from {int(ids.min())} to {int(ids.max())}, but there are {num_nodes}")
    if weights is None and sources.is_cpu:
        sources, targets = (ids if ids.dtype == torch.int32 else ids.long() for ids in (sources, targets))
        return unweighted(symmetric_pattern(sources, targets, num_nodes, block_bytes() // 4))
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
        raise InputError("this takes a graph with one node type and one edge type; see dgl.to_homogeneous")


def edges_of(graph: dgl.DGLGraph) -> tuple[Tensor, Tensor]:
    # Asking the caller's graph itself could add a format to it, and `formats` shares the arrays.
    return graph.formats("coo").edges(order="eid")


def to_adjacency(graph: dgl.DGLGraph, device: torch.device = CPU, weighted: bool = True) -> SparseMatrix:
    """The graph as the methods need it: undirected, without repeats or loops, weighted by edata["w"] if present."""
    check_graph(graph)
    if not graph.num_nodes():
        raise InputError("the graph has no nodes")
    if device != CPU and graph.num_edges() > MAX_INT32 // 2:
        raise InputError(f"a GPU takes up to 2^30 edges, and this graph has {graph.num_edges():,}; set device='cpu'")
    weights = edge_weights(graph) if weighted else None
    version, pattern = _already_undirected.get(graph, (None, None))
    if weights is None and version is structure_version(graph):
        take_in(pattern.indices.numpy())
        return place(unweighted(pattern.as_symmetric()), device)
    site = device if fits(_SORTING_BYTES * graph.num_edges(), device) else CPU
    sources, targets = (ends.to(site) for ends in edges_of(graph))
    return place(undirected(sources, targets, graph.num_nodes(), None if weights is None else weights.to(site)), device)


def sharing_graph(clean: Pattern, wide_columns: Tensor | None = None) -> dgl.DGLGraph:
    """A graph on the arrays of what `undirected` gave. `to_adjacency` gives them back, so mapped ones stay mapped.

    DGL has one type for offsets and columns, so beside int64 offsets it needs `wide_columns`.
    """
    columns = clean.indices.to(clean.indptr.dtype) if wide_columns is None else wide_columns
    graph = dgl.graph(("csc", (clean.indptr, columns, columns[:0])), num_nodes=clean.num_rows)
    _already_undirected[graph] = structure_version(graph), clean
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
