"""Named settings. Nothing here is ever chosen by a data set's name."""

from typing import Any

from dglgcl.methods.base import ENCODER_OUTPUT, ogb_presets

_AUTHORS = ENCODER_OUTPUT | {
    "masking": False,
    "pool_dropped": True,
    "negatives": "other_view",
    "similarity_weight": 1,
    "temperature": 0.5,
    "epochs": 30,
}

PRESETS: dict[str, dict[str, Any]] = {
    **ogb_presets(3, {"out_dim": 256}, {"out_dim": 256}),
    "paper-unsupervised": _AUTHORS | {"batch_size": 128, "proj_dim": 640},
    "paper-semi-supervised": _AUTHORS | {"batch_size": 128, "labelled_batch_size": 128, "num_layers": 4, "lr": 0.01},
    "paper-transfer": _AUTHORS
    | {"batch_size": 256, "epochs": 10, "hidden_dim": 300, "proj_dim": 300, "readout": "mean"},
}
