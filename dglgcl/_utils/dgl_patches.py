"""All that rests on DGL's private attributes, its file layout, or a patch to its import. It does not import DGL."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution, version
from pathlib import Path
from types import ModuleType
from typing import Any


def mask_unusable_graphbolt() -> None:
    """DGL 2 imports GraphBolt, which needs a binary for the very version of torch. Nothing here uses it."""
    if "dgl" in sys.modules:
        return
    folder = Path(str(distribution("dgl").locate_file("dgl/graphbolt")))
    if folder.is_dir() and not any(folder.glob(f"*graphbolt_pytorch_{version('torch').partition('+')[0]}.*")):
        sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")


@contextmanager
def naming_the_backend() -> Iterator[None]:
    """With no backend named, importing DGL prints a notice and writes a file in the user's home."""
    was_named = "DGLBACKEND" in os.environ
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        yield
    finally:
        if not was_named:
            del os.environ["DGLBACKEND"]


def structure_version(graph: Any) -> object:
    """An object that DGL replaces whenever the graph's nodes or edges change."""
    return graph._graph


def is_cut_short(path: Path) -> bool:
    """Whether a file from `save_graphs` lacks its end. DGL does not notice, and `load_graphs` may crash on it.

    Version 2 ends with the number of graphs, an offset for each, and the length of that list in bytes.
    """
    size = path.stat().st_size
    with path.open("rb") as file:

        def number_at(start: int) -> int:
            file.seek(start)
            return int.from_bytes(file.read(8), "little")

        if size < 24 or number_at(8) != 2:
            return size < 24
        length = number_at(size - 8)
        return length > size - 8 or length != 8 + 8 * number_at(size - 8 - length)
