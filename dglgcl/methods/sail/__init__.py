"""SAIL (Yu et al., AAAI 2022), reconstructed: contrast a node's representation with its neighbours' features."""

from .method import SAIL

__all__ = ["SAIL"]
