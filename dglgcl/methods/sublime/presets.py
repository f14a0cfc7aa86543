"""Named settings, and the GCN that scores each one's graph. Nothing here is ever chosen by a data set's name."""

from typing import Any

from dglgcl.methods.base import ENCODER_OUTPUT, ogb_presets

_Settings = dict[str, Any]

_AS_GIVEN: _Settings = ENCODER_OUTPUT | {"scaling": "raw"}
_CITATION: _Settings = _AS_GIVEN | {
    "activation": "tanh",
    "hidden_dim": 128,
    "out_dim": 64,
    "dropout": 0.5,
    "learner_lr": 0.01,
    "temperature": 0.2,
}
_CORA_FGP: _Settings = {"learner": "fgp", "keep_given": False, "candidates": 30, "learner_lr": 0.05}
_CORA_ATTENTIVE: _Settings = {"candidates": 50, "temperature": 0.5}

_REFINING: _Settings = {"mode": "refinement", "k": 10, "out_dim": 256}
_INFERRING: _Settings = {"mode": "inference", "k": 20, "out_dim": 256}

_OUR_COLUMNS = ("mode", "k", "steps", "lr", "learner_mask", "anchor_mask", "edge_drop", "tau")
_OURS = {
    "cora": (_CORA_FGP, "refinement", 30, 2000, 0.01, 0.7, 0.6, 0.5, 0.999),
    "citeseer": ({}, "refinement", 20, 200, 0.001, 0.6, 0.8, 0.25, 0.999),
    "cora-inference": (_CORA_ATTENTIVE, "inference", 40, 200, 0.01, 0.7, 0.1, 0.5, 1),
    "citeseer-inference": ({}, "inference", 20, 200, 0.01, 0.8, 0.7, 0.25, 0.999),
}
_OUR_CLASSIFIERS: dict[str, _Settings] = {
    "cora": {"edge_drop": 0.75, "weight_decay": 0.003, "epochs": 300, "patience": 20},
    "citeseer": {"edge_drop": 0.5, "weight_decay": 0.05},
    "cora-inference": {"hidden_dim": 32, "lr": 0.001, "edge_drop": 0.25},
    "citeseer-inference": {"edge_drop": 0.5, "weight_decay": 0.05},
}

_PAPER: _Settings = _AS_GIVEN | {
    "neighbors": "exact",
    "keep_given": False,
    "full_graph": True,
    "hidden_dim": 512,
    "out_dim": 256,
    "proj_dim": 256,
    "dropout": 0.5,
    "tanh_scale": 1,
    "contrast_batch_size": None,
    "anchor_every": 1,
}
_PAPER_CORA = _PAPER | {"learner": "fgp"}
_PAPER_CITESEER = _PAPER | {"learner": "attentive", "activation": "tanh"}
_PAPER_PUBMED = _PAPER | {"hidden_dim": 128, "out_dim": 64, "proj_dim": 64, "contrast_batch_size": 2000}
_PUBMED_TANH = _PAPER_PUBMED | {"learner": "attentive", "activation": "tanh"}
_PUBMED_MLP = _PAPER_PUBMED | {"learner": "mlp", "activation": "relu", "anchor_every": 50}

_COLUMNS = ("k", "epochs", "lr", "learner_mask", "anchor_mask", "edge_drop", "tau", "select_every")
_AUTHORS = {
    "paper-cora": (_PAPER_CORA, 30, 4000, 0.01, 0.7, 0.6, 0.5, 0.9999, 50),
    "paper-cora-inference": (_PAPER_CORA, 30, 4000, 0.01, 0.5, 0.7, 0.5, 1, 20),
    "paper-cora-clustering": (_PAPER_CORA, 20, 2500, 0.001, 0.1, 0.8, 0.5, 0.9999, None),
    "paper-citeseer": (_PAPER_CITESEER, 20, 1000, 0.001, 0.6, 0.8, 0.25, 0.9999, 20),
    "paper-citeseer-inference": (_PAPER_CITESEER, 20, 1000, 0.01, 0.8, 0.7, 0.25, 0.9999, 50),
    "paper-citeseer-clustering": (_PAPER_CITESEER, 20, 1000, 0.001, 0.4, 0.9, 0.5, 0.999, None),
    "paper-pubmed": (_PUBMED_MLP, 10, 1500, 0.001, 0.4, 0.4, 0.5, 0.999, 20),
    "paper-pubmed-inference": (_PUBMED_TANH, 15, 2000, 0.01, 0.8, 0.3, 0.25, 1, 20),
}
_AUTHORS_CLASSIFIERS = {
    "paper-cora": (0.001, 5e-4, 0.75),
    "paper-cora-inference": (0.001, 5e-4, 0.25),
    "paper-citeseer": (0.001, 0.05, 0.5),
    "paper-citeseer-inference": (0.001, 0.05, 0.5),
    "paper-pubmed": (0.01, 5e-4, 0.25),
    "paper-pubmed-inference": (0.01, 5e-4, 0.25),
}


def _authors(name: str, base: _Settings, *row: Any) -> _Settings:
    settings = base | dict(zip(_COLUMNS, row, strict=True))
    return settings | {
        "learner_lr": settings["lr"],
        "mode": "inference" if name.endswith("inference") else "refinement",
    }


PRESETS: dict[str, _Settings] = {
    **{name: _CITATION | base | dict(zip(_OUR_COLUMNS, row, strict=True)) for name, (base, *row) in _OURS.items()},
    **ogb_presets(3, _REFINING, _REFINING),
    **{f"{name}-inference": preset for name, preset in ogb_presets(3, _INFERRING, _INFERRING).items()},
    **{name: _authors(name, *row) for name, row in _AUTHORS.items()},
}

CLASSIFIERS: dict[str, _Settings] = _OUR_CLASSIFIERS | {
    name: {"hidden_dim": 32, "check_every": 10, "lr": lr, "weight_decay": decay, "edge_drop": drop}
    for name, (lr, decay, drop) in _AUTHORS_CLASSIFIERS.items()
}
