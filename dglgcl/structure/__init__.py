"""What a graph's shape alone says about its nodes."""

from .local import structural_features
from .topology import topology_vectors

__all__ = ["structural_features", "topology_vectors"]
