"""Let DGL 2 import beside a torch that it has no GraphBolt for."""

import sys
from importlib.metadata import distribution, version
from pathlib import Path
from types import ModuleType


def mask_unusable_graphbolt() -> None:
    """DGL 2 imports GraphBolt, which needs a binary for the very version of torch. Nothing here uses it."""
    if "dgl" in sys.modules:
        return
    folder = Path(str(distribution("dgl").locate_file("dgl/graphbolt")))
    if folder.is_dir() and not any(folder.glob(f"*graphbolt_pytorch_{version('torch').partition('+')[0]}.*")):
        sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")
