"""Defaults that several methods take from the data."""

from typing import Any

from torch import Tensor

from dglgcl._graph import edge_signal
from dglgcl._inputs import Inputs, Scaler, Scaling
from dglgcl.settings import Settings

HUGE_FROM = 1_000_000
"""Nodes. An array of 512 columns then takes gigabytes, and one epoch has many times the usual number of steps."""
_ENOUGH_ROWS = 2**18
ENCODER_OUTPUT = {"readout": "last", "proximity_dim": 0}
"""For presets whose other settings were chosen for the encoder's own output."""


def ogb_presets(arxiv_epochs: int, arxiv: dict[str, Any], products: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """They pin the sizes and lengths that the benchmarks ran on generated data of OGB's size."""
    return {
        "ogbn-arxiv": {"batch_size": 2048, "epochs": arxiv_epochs} | arxiv,
        "ogbn-products": {"batch_size": 2048, "epochs": 1} | products,
    }


def size_defaults(s: Settings, inputs: Inputs, usual: dict[str, Any], huge: dict[str, Any]) -> dict[str, Any]:
    """For the settings that were left open."""
    defaults = usual | (huge if len(inputs) >= HUGE_FROM else {})
    return {name: value if getattr(s, name) is None else getattr(s, name) for name, value in defaults.items()}


def self_weight_for(inputs: Inputs, scaling: Scaling) -> float:
    """From 0.15 to 0.4: the more a node's own features tell, the more of them each hop keeps."""
    return round(0.15 + 0.25 * max(0, scaled_edge_signal(inputs, scaling)), 2)


def scaled_edge_signal(inputs: Inputs, scaling: Scaling) -> float:
    graph, features = inputs.adjacency, inputs.features
    if graph is None or not graph.pattern.num_entries:
        return 0
    scaler = Scaler(scaling, features.shape[1])
    scaler.fit(features[:: 1 + len(features) // _ENOUGH_ROWS] if isinstance(features, Tensor) else features, True)
    return edge_signal(graph, features, scaler)
