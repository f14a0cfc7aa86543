"""Defaults that several methods take from the data."""

from typing import Any

from ..agreement import feature_agreement
from ..inputs import Inputs
from ..scaling import Scaler, Scaling, choose_scaling


def input_defaults(inputs: Inputs, scaling: Scaling | None, self_weight: float | None) -> dict[str, Any]:
    """The self weight goes from 0.15 to 0.4: the more a node's own features tell, the more of them each hop keeps."""
    graph, scaling = inputs.adjacency, choose_scaling(inputs.features, scaling)
    if self_weight is None:
        scaler = Scaler(scaling if scaling == "standard" else "raw", inputs.features.shape[1])
        scaler.fit(inputs.features, may_be_constant=True)
        agreement = feature_agreement(graph, scaler(inputs.features)) if graph and graph.pattern.num_entries else 0
        self_weight = round(0.15 + 0.25 * max(0, agreement), 2)
    return {"scaling": scaling, "self_weight": self_weight}
