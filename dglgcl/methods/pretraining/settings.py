"""The settings of structural pre-training."""

from typing import Annotated

from pydantic import Field, model_validator

from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl.settings import Count, NonNegative, Positive, Rate, TrainingSettings
from dglgcl.structure.centrality import EXACT_UP_TO

_GraphSize = Annotated[int, Field(ge=20, le=10**7)]


class StructuralSettings(TrainingSettings):
    steps: Count = 600
    """The least number of steps."""
    lr: Positive = 0.003
    """Adam's learning rate."""
    num_graphs: Annotated[int, Field(ge=2, le=10**6)] = 256
    """Graphs that are generated when `fit` gets none."""
    min_nodes: _GraphSize = 100
    """The fewest nodes in a generated graph."""
    max_nodes: _GraphSize = 500
    """The most nodes in a generated graph."""
    out_dim: Count = 64
    """The width of the blocks, and of the embeddings."""
    hidden_dim: Count | None = None
    """The width inside a block. By default `out_dim`."""
    num_layers: Count = 4
    """Blocks in the encoder."""
    self_weight: Rate = 0.6
    """The share of its own state that a node keeps at each hop."""
    influence_hops: Annotated[int, Field(ge=1, le=8)] = 1
    """Collective influence sums over the nodes at this distance. It may follow 2e10 edges at most."""
    log_features: bool = True
    """Take logarithms of the three counts before they are scaled, so that one hub does not flatten the rest."""
    link_weight: NonNegative = 1
    """The weight of the link task."""
    rank_weight: NonNegative = 1
    """The weight of the rank task."""
    cluster_weight: NonNegative = 1
    """The weight of the cluster task."""
    edge_drop: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of edges that a step deletes."""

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
