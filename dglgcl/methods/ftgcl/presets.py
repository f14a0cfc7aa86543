"""Named settings. Nothing here is ever chosen by a data set's name."""

from typing import Any

from dglgcl.methods.base import ENCODER_OUTPUT, ogb_presets

_PAPER: dict[str, Any] = ENCODER_OUTPUT | {
    "full_graph": True,
    "scaling": "l1",
    "direction": "to_chosen",
    "views": ("feature", "topology"),
    "encoder": "gat",
    "init": "xavier",
    "self_weight": 0,
    "num_layers": 2,
    "out_dim": 512,
    "lr": 0.0005,
    "positive_in_denominator": True,
    "max_subgraph": 271,
    "wl_iterations": 0,
}
_COLUMNS = (
    "activation",
    "proj_dim",
    "temperature",
    "weight_decay",
    "epochs",
    "min_k",
    "k",
    "min_topology_k",
    "topology_k",
)
_AUTHORS = {
    "paper-cora": ({}, "prelu", 256, 0.2, 5e-5, 100, 5, 7, 1, 1),
    "paper-citeseer": ({}, "elu", 64, 0.2, 5e-3, 50, 4, 4, 4, 4),
    "paper-cs": ({"encoder": "gcn"}, "elu", 512, 0.1, 1e-4, 30, 2, 9, 2, 9),
}

_WORDS = ENCODER_OUTPUT | {"scaling": "l2"}
_CITATION = _WORDS | {"encoder": "gat", "steps": 40, "temperature": 0.2}

PRESETS: dict[str, dict[str, Any]] = {
    "cora": _CITATION
    | {"views": ("feature", "neighborhood"), "k": 12, "num_layers": 3, "self_weight": 0, "weight_decay": 0.002},
    "citeseer": _CITATION | {"self_weight": 0.15},
    "computers": _WORDS
    | {
        "epochs": 6,
        "batch_size": 512,
        "fanouts": (4, 4),
        "out_dim": 1024,
        "proj_dim": 256,
        "self_weight": 0.2,
        "temperature": 0.07,
    },
    **ogb_presets(1, {"out_dim": 512}, {"out_dim": 256}),
    "heterophilous": ENCODER_OUTPUT | {"encoder": "sage", "num_layers": 1, "steps": 20},
    **{name: _PAPER | base | dict(zip(_COLUMNS, row, strict=True)) for name, (base, *row) in _AUTHORS.items()},
}
