"""Self-supervised graph learning and structure learning that scales."""

import importlib
from typing import TYPE_CHECKING, Any

from ._dgl_compat import mask_unusable_graphbolt

if TYPE_CHECKING:
    from .checkpoints import Checkpoints as Checkpoints
    from .convert import from_dataframe as from_dataframe
    from .convert import from_networkx as from_networkx
    from .convert import from_pyg as from_pyg
    from .convert import from_scipy as from_scipy
    from .data import load_dataset as load_dataset
    from .errors import InputError as InputError
    from .evaluation import evaluate as evaluate
    from .evaluation import evaluate_links as evaluate_links
    from .exports import export_embeddings as export_embeddings
    from .exports import export_graph as export_graph
    from .finetuning import finetune as finetune
    from .knn import knn_graph as knn_graph
    from .methods import load as load
    from .methods import register as register
    from .methods.autogcl import AutoGCL as AutoGCL
    from .methods.ftgcl import FTGCL as FTGCL
    from .methods.propagation import Propagation as Propagation
    from .methods.sail import SAIL as SAIL
    from .methods.structural import StructuralPretraining as StructuralPretraining
    from .methods.sublime import SUBLIME as SUBLIME
    from .ranks import together as together
    from .report import write_report as write_report
    from .structure import topology_vectors as topology_vectors

__version__ = "0.4.0"

# Imported on first use, so that `dglgcl --help` does not wait for torch.
_HOMES = {
    "AutoGCL": "methods.autogcl",
    "Checkpoints": "checkpoints",
    "FTGCL": "methods.ftgcl",
    "InputError": "errors",
    "Propagation": "methods.propagation",
    "SAIL": "methods.sail",
    "SUBLIME": "methods.sublime",
    "StructuralPretraining": "methods.structural",
    "evaluate": "evaluation",
    "evaluate_links": "evaluation",
    "export_embeddings": "exports",
    "export_graph": "exports",
    "finetune": "finetuning",
    "from_dataframe": "convert",
    "from_networkx": "convert",
    "from_pyg": "convert",
    "from_scipy": "convert",
    "knn_graph": "knn",
    "load": "methods",
    "load_dataset": "data",
    "register": "methods",
    "together": "ranks",
    "topology_vectors": "structure",
    "write_report": "report",
}
__all__ = list(_HOMES)

mask_unusable_graphbolt()


def __getattr__(name: str) -> Any:
    if name in ("cli", "data", "evaluation", "parts", "structure"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'dglgcl' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
