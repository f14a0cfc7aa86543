"""Self-supervised graph learning and structure learning that scales."""

import importlib
from typing import TYPE_CHECKING, Any

from ._dgl_compat import mask_unusable_graphbolt

if TYPE_CHECKING:
    from .data import load_dataset
    from .errors import InputError
    from .evaluation import evaluate, evaluate_links
    from .finetuning import finetune
    from .knn import knn_graph
    from .methods import load
    from .methods.autogcl import AutoGCL
    from .methods.ftgcl import FTGCL
    from .methods.sail import SAIL
    from .methods.structural import StructuralPretraining
    from .methods.sublime import SUBLIME
    from .structure import topology_vectors

__version__ = "0.2.0"
__all__ = [
    "FTGCL",
    "SAIL",
    "SUBLIME",
    "AutoGCL",
    "InputError",
    "StructuralPretraining",
    "evaluate",
    "evaluate_links",
    "finetune",
    "knn_graph",
    "load",
    "load_dataset",
    "topology_vectors",
]

# Imported on first use, so that `dglgcl --help` does not wait for torch.
_HOMES = {
    "FTGCL": "methods.ftgcl",
    "SAIL": "methods.sail",
    "SUBLIME": "methods.sublime",
    "AutoGCL": "methods.autogcl",
    "StructuralPretraining": "methods.structural",
    "finetune": "finetuning",
    "InputError": "errors",
    "evaluate": "evaluation",
    "evaluate_links": "evaluation",
    "knn_graph": "knn",
    "load": "methods",
    "load_dataset": "data",
    "topology_vectors": "structure",
}

mask_unusable_graphbolt()


def __getattr__(name: str) -> Any:
    if name in ("data", "evaluation", "structure"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'dglgcl' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
