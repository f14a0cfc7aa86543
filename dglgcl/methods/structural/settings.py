"""The settings of structural pre-training."""

from typing import Annotated

from pydantic import Field, model_validator

from ...errors import InputError
from ...inputs import Inputs
from ...settings import Count, NonNegative, Positive, Rate, TrainingSettings
from ...structure.centrality import EXACT_UP_TO

_GraphSize = Annotated[int, Field(ge=20, le=10**7)]


class StructuralSettings(TrainingSettings):
    steps: Count = 600
    lr: Positive = 0.003

    num_graphs: Annotated[int, Field(ge=2, le=10**6)] = 256
    min_nodes: _GraphSize = 100
    max_nodes: _GraphSize = 500
    """Of the generated corpus."""

    out_dim: Count = 64
    hidden_dim: Count | None = None
    """Inside a block. By default `out_dim`."""
    num_layers: Count = 4
    self_weight: Rate = 0.6
    influence_hops: Annotated[int, Field(ge=1, le=8)] = 1
    log_features: bool = True
    """Take logarithms of the three counts before they are scaled, so that one hub does not flatten the rest."""

    link_weight: NonNegative = 1
    rank_weight: NonNegative = 1
    cluster_weight: NonNegative = 1
    edge_drop: Annotated[float, Field(gt=0, lt=1)] = 0.2

    @model_validator(mode="after")
    def _consistent(self) -> "StructuralSettings":
        if self.min_nodes > self.max_nodes:
            raise ValueError(f"min_nodes={self.min_nodes} must be at most max_nodes={self.max_nodes}")
        if not (self.link_weight or self.rank_weight or self.cluster_weight):
            raise ValueError("link_weight, rank_weight and cluster_weight are all zero, which leaves no loss")
        return self


def resolve(s: StructuralSettings, inputs: Inputs) -> StructuralSettings:
    """A batch is 8 graphs of a collection, or a piece of 512 nodes from a graph that is too large for exact targets."""
    if s.epochs != 0 and inputs.members is None and not inputs.features.to_dense().diff(dim=0).any():
        raise InputError("all nodes have the same structure, so they would get one embedding; use another method")
    default = 8 if inputs.members is not None else 512 if len(inputs) > EXACT_UP_TO else None
    return s.model_copy(update={"batch_size": s.batch_size or (None if s.full_graph else default)})
