"""DGL, imported quietly. With no backend named, it would print a notice and write a file in the user's home."""

import os

_named = "DGLBACKEND" in os.environ
os.environ.setdefault("DGLBACKEND", "pytorch")
try:
    import dgl
finally:
    if not _named:
        del os.environ["DGLBACKEND"]

__all__ = ["dgl"]
