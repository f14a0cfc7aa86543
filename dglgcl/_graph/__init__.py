"""From DGL's graphs to the kernels' sparse matrices and back, and the operators on them."""

from dglgcl._utils.dgl_patches import naming_the_backend

with naming_the_backend():
    import dgl

from .adjacency import (
    check_graph,
    check_size,
    edge_weights,
    edges_of,
    from_block,
    sharing_graph,
    to_adjacency,
    to_block,
    to_dgl,
    undirected,
    undirected_with_origins,
)
from .dgl_sampler import DglSampler
from .edge_signal import edge_signal, sample_edges
from .matrices import fingerprint, from_scipy, to_host, to_scipy
from .operators import (
    gcn_operator,
    is_unweighted,
    mean_one,
    mean_operator,
    normalized,
    symmetric_shares,
    with_loops,
    with_self_weight,
    with_symmetry,
)
from .pictures import compare_graphs
from .sparse_state import SparseState
from .types import Typed, node_types_of, relations_of, set_node_types, set_relations, type_of_each_node
