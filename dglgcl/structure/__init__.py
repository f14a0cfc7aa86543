"""What a graph's shape alone says about its nodes, and random graphs with a known shape."""

from .block_model import block_model, generate_graphs
from .centrality import CENTRALITIES, centralities
from .topology import topology_vectors

__all__ = ["CENTRALITIES", "block_model", "centralities", "generate_graphs", "topology_vectors"]
