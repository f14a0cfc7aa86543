"""What a graph's shape alone says about its nodes, and random graphs with a known shape."""

from .centrality import CENTRALITIES, centralities
from .random_graphs import block_model, generate_graphs
from .topology import topology_vectors

__all__ = ["CENTRALITIES", "block_model", "centralities", "generate_graphs", "topology_vectors"]
