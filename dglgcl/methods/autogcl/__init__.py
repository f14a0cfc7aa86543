"""AutoGCL (Yin et al., AAAI 2022): two generators learn which nodes to keep, drop or mask in each view."""

from .method import AutoGCL

__all__ = ["AutoGCL"]
