"""Named settings. Nothing here is ever chosen by a data set's name."""

from typing import Any

from dglgcl.methods.base import ENCODER_OUTPUT, ogb_presets

_WORDS = ENCODER_OUTPUT | {"scaling": "l2"}
# The paper's own values are unknown: these are the plain form of the method, with nothing of ours added.
_PAPER = _WORDS | {
    "full_graph": True,
    "steps": 300,
    "warmup": 0.2,
    "refreshes": 8,
    "init": "xavier",
    "self_weight": 0,
    "dropout": 0,
    "score": "dot",
    "temperature": 1,
    "intra_weight": 0.5,
    "inter_weight": 0.5,
}

PRESETS: dict[str, dict[str, Any]] = {
    "cora": _WORDS
    | {
        "steps": 100,
        "warmup": 0.4,
        "lr": 0.002,
        "weight_decay": 1e-4,
        "out_dim": 1024,
        "hops": 3,
        "self_weight": 0,
        "dropout": 0.5,
        "score": "cosine",
        "temperature": 0.33,
        "intra_weight": 0.5,
        "inter_weight": 10,
    },
    "citeseer": _WORDS
    | {
        "steps": 120,
        "lr": 0.0005,
        "self_weight": 0,
        "dropout": 0,
        "score": "dot",
        "temperature": 0.3,
        "intra_weight": 0.05,
        "inter_weight": 5,
    },
    **ogb_presets(2, {"out_dim": 512}, {"out_dim": 256}),
    "paper-cora": _PAPER,
    "paper-citeseer": _PAPER,
}
