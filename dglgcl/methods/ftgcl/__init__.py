"""FT-GCL (Zhuo and Tan, 2021): contrast the channels of a graph with those of its proximity views."""

from .method import FTGCL

__all__ = ["FTGCL"]
