"""Nearest neighbours among the rows of a matrix."""

from .search import Neighbors, knn_graph, nearest_neighbors

__all__ = ["Neighbors", "knn_graph", "nearest_neighbors"]
