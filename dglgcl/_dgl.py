"""DGL, imported quietly. With no backend named, it would print a notice and write a file in the user's home."""

import os
from pathlib import Path

import numpy as np

_named = "DGLBACKEND" in os.environ
os.environ.setdefault("DGLBACKEND", "pytorch")
try:
    import dgl
finally:
    if not _named:
        del os.environ["DGLBACKEND"]

__all__ = ["dgl", "is_cut_short"]


def is_cut_short(path: Path) -> bool:
    """Of a file from `save_graphs`, which does not notice a lost end. `load_graphs` may crash on one.

    Version 2 ends with the number of graphs, an offset for each, and the length of that list in bytes.
    """
    if path.stat().st_size < 24:
        return True
    content = np.memmap(path, np.uint8, "r")

    def number_at(start: int) -> int:
        return int.from_bytes(content[start:][:8].tobytes(), "little")

    length = number_at(-8)
    return number_at(8) == 2 and not (length < len(content) and length == 8 + 8 * number_at(-8 - length))
