"""The multi-scale readout with no encoder: the baseline that training has to beat."""

from typing import Any, ClassVar, NoReturn

from dglgcl._graph import gcn_operator
from dglgcl._inputs import Inputs, Scaler
from dglgcl.encoders import OWN_WIDTH
from dglgcl.knn.search import knn_operator
from dglgcl.objective import Schedule
from dglgcl.settings import Count
from dglgcl_kernels import SparseMatrix

from .base import HUGE_FROM, Network, NodeMethod, NodeSettings, Options, ResolvedInput, keywords_from, node_defaults


class PropagationSettings(NodeSettings):
    readout: ClassVar[str] = "multiscale"
    encoder_dim: ClassVar[int] = 0

    out_dim: Count | None = None
    """The embeddings' width. By default all the scales' columns, up to 512, or 256 from a million nodes."""
    k: Count = 20
    """Without a graph, each node is joined to so many nearest neighbours."""


class Resolved(ResolvedInput, PropagationSettings):
    out_dim: Count
    builds_graph: bool


class _Arguments(PropagationSettings, Options):
    pass


class Propagation(NodeMethod[PropagationSettings]):
    """Node embeddings with no training: each node's features, beside their averages near it and far around it.

    It has no loss, so the settings of training are accepted and have no effect. A hop is personalised PageRank's:

        h = 0.98 P h + 0.02 x

    Examples:
        >>> graph = dglgcl.structure.block_model(300, 3, mean_degree=8, ratio=10, exponent=3)
        >>> dglgcl.Propagation(out_dim=64).fit(graph).embed(graph).shape
        torch.Size([300, 64])
    """

    name, title = "propagation", "Propagation"
    settings_type = PropagationSettings
    resolved_type = Resolved
    takes_parts = ()
    trains = False

    settings_: Resolved

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def resolve(self, inputs: Inputs) -> Resolved:
        s = self.settings
        widest = s.out_dim or (512 if len(inputs) < HUGE_FROM else 256)
        chosen = node_defaults(s, inputs, "multiscale", widest)
        columns = 3 * min(OWN_WIDTH, inputs.features.shape[1] + chosen["proximity_dim"]) + chosen["region_dim"]
        out_dim = s.out_dim or min(columns * (3 if inputs.types else 1), widest)
        fixed = {"epochs": 0, "out_dim": out_dim, "builds_graph": inputs.adjacency is None}
        return Resolved.checked(s.model_dump() | chosen | fixed)

    def new_network(self) -> Network:
        return Network(Scaler(self.settings_.scaling, self.num_features_))

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> NoReturn:
        raise TypeError("Propagation has no objective")

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        return None if self.settings_.builds_graph else inputs.graph

    def operator(self, inputs: Inputs) -> SparseMatrix:
        if given := self.given_graph(inputs):
            return gcn_operator(given)
        return knn_operator(
            self.scaled_features(inputs), min(self.settings_.k, len(inputs) - 1), runtime=inputs.runtime
        )

    def readout_operator(self, inputs: Inputs, of_encoder: SparseMatrix) -> SparseMatrix:
        return of_encoder
