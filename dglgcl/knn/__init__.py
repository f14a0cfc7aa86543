"""Nearest neighbours among the rows of a matrix."""

from .search import Neighbors, nearest_neighbors

__all__ = ["Neighbors", "nearest_neighbors"]
