"""Structural pre-training (Hu et al., 2019), reconstructed: an encoder of a graph's shape, learned on three tasks."""

from .method import StructuralPretraining

__all__ = ["StructuralPretraining"]
