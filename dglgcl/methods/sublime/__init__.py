"""SUBLIME (Liu et al., WWW 2022): learn a graph on which nodes look as they do on a slowly moving anchor."""

from .method import SUBLIME

__all__ = ["SUBLIME"]
