"""For each method, its baselines and the settings that make ours the same algorithm at the same sizes."""

from typing import Any, NamedTuple

from .plain_autogcl import PlainAutoGcl, PygAutoGcl
from .plain_autogcl_nodes import PlainNodeAutoGcl, PygNodeAutoGcl
from .plain_ftgcl import PlainFtgcl, PygFtgcl
from .plain_sail import PlainSail, PygSail
from .plain_structural import PlainStructural
from .plain_sublime import PlainSublime

OURS, DGL, PYG = "dglgcl", "plain DGL", "PyTorch Geometric"


class Case(NamedTuple):
    peers: dict[str, Any]
    sizes: dict[str, Any]
    """What --set may change."""
    algorithm: dict[str, Any]
    """What makes ours the peers' algorithm."""
    batch_size: int = 2000


_SUBLIME_SIZES = {
    "k": 10,
    "hidden_dim": 256,
    "out_dim": 64,
    "proj_dim": 64,
    "search_batch_size": 2000,
    "contrast_batch_size": 2000,
    "fanouts": (10, 10),
    "dropout": 0.5,
    "edge_drop": 0.25,
    "reweighting": 0.6,
    "feature_weight": 0.2,
}
_LAST = {"readout": "last", "proximity_dim": 0}
CASES = {
    "sublime": Case(
        {DGL: PlainSublime},
        _SUBLIME_SIZES,
        _LAST | {"scaling": "raw", "activation": "relu", "neighbors": "batch", "tau": 1, "num_layers": 2},
    ),
    "ftgcl": Case(
        {DGL: PlainFtgcl, PYG: PygFtgcl},
        {"out_dim": 256, "proj_dim": 128, "fanouts": (10, 10), "activation": "elu"},
        _LAST | {"encoder": "gat", "num_layers": 2, "self_weight": 0},
    ),
    "sail": Case(
        {DGL: PlainSail, PYG: PygSail},
        {"out_dim": 512, "set_size": 10},
        _LAST | {"warmup": 0, "refreshes": 1, "fading": 1, "negatives": 1, "dropout": 0},
    ),
    "autogcl": Case(
        {DGL: PlainNodeAutoGcl, PYG: PygNodeAutoGcl},
        {"hidden_dim": 256, "proj_dim": 128},
        _LAST | {"masking": True, "negatives": "other_view", "similarity_weight": 0, "num_layers": 2},
    ),
    "structural": Case({DGL: PlainStructural}, {"out_dim": 64, "num_layers": 4}, {}, 512),
}
ON_COLLECTIONS = {
    "autogcl": Case(
        {DGL: PlainAutoGcl, PYG: PygAutoGcl},
        {"hidden_dim": 128, "num_layers": 5, "proj_dim": 128},
        {"masking": True, "negatives": "both_views", "similarity_weight": 0},
        128,
    )
}
