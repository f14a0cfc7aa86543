"""Named settings. Nothing here is ever chosen by a data set's name."""

from typing import Any

_PAPER: dict[str, Any] = {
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

PRESETS: dict[str, dict[str, Any]] = {
    **{name: _PAPER | base | dict(zip(_COLUMNS, row, strict=True)) for name, (base, *row) in _AUTHORS.items()},
}
