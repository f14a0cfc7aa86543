"""Defaults that several methods take from the data."""

from typing import Any

from ..agreement import feature_agreement
from ..inputs import Inputs
from ..scaling import Scaler, Scaling, choose_scaling
from ..settings import Settings

HUGE_FROM = 1_000_000
"""Nodes. An array of 512 columns then takes gigabytes, and one epoch has many times the usual number of steps."""
_ENOUGH_ROWS = 2**18


def ogb_presets(arxiv_epochs: int, arxiv: dict[str, Any], products: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """They pin the sizes and lengths that the benchmarks ran on the stand-ins."""
    return {
        "ogbn-arxiv": {"batch_size": 2048, "epochs": arxiv_epochs} | arxiv,
        "ogbn-products": {"batch_size": 2048, "epochs": 1} | products,
    }


def size_defaults(s: Settings, inputs: Inputs, usual: dict[str, Any], huge: dict[str, Any]) -> dict[str, Any]:
    """For the settings that were left open."""
    defaults = usual | (huge if len(inputs) >= HUGE_FROM else {})
    return {name: value if getattr(s, name) is None else getattr(s, name) for name, value in defaults.items()}


def input_defaults(inputs: Inputs, scaling: Scaling | None, self_weight: float | None) -> dict[str, Any]:
    """The self weight goes from 0.15 to 0.4: the more a node's own features tell, the more of them each hop keeps."""
    graph, features, scaling = inputs.adjacency, inputs.features, choose_scaling(inputs.features, scaling)
    if self_weight is None:
        scaler = Scaler(scaling if scaling == "standard" else "raw", features.shape[1])
        scaler.fit(
            features if scaler.kind == "raw" else features.to_dense()[:: 1 + len(features) // _ENOUGH_ROWS],
            may_be_constant=True,
        )
        agreement = feature_agreement(graph, features, scaler) if graph and graph.pattern.num_entries else 0
        self_weight = round(0.15 + 0.25 * max(0, agreement), 2)
    return {"scaling": scaling, "self_weight": self_weight}
