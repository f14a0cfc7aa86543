"""Let DGL 2.1.0, PyPI's only build for Python 3.12, import beside a current torch."""

import sys
from importlib.metadata import version
from types import ModuleType


def mask_unusable_graphbolt() -> None:
    """That release imports GraphBolt, which needs a binary for torch 2.2 or older. Nothing here uses it."""
    if "dgl" not in sys.modules and version("dgl").startswith("2.1."):
        torch_version = tuple(int(part) for part in version("torch").split(".")[:2])
        if torch_version > (2, 2):
            sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")
