"""The multi-scale readout with no encoder: the baseline that training has to beat."""

from typing import ClassVar, NoReturn

from dglgcl_kernels import SparseMatrix

from ..encoders.basis import OWN_WIDTH
from ..graphs import gcn_operator
from ..inputs import Inputs
from ..knn.search import knn_operator
from ..objective import Schedule
from ..scaling import Scaler
from ..settings import Count
from .defaults import HUGE_FROM
from .network import Network
from .node_level import NodeMethod
from .node_settings import NodeSettings, ResolvedInput, node_defaults


class PropagationSettings(NodeSettings):
    readout: ClassVar[str] = "multiscale"
    encoder_dim: ClassVar[int] = 0

    out_dim: Count | None = None
    """By default as many columns as the scales have, up to 512."""
    k: Count = 20
    """Without a graph, each node is joined to so many nearest neighbours."""


class Resolved(ResolvedInput, PropagationSettings):
    out_dim: Count
    builds_graph: bool


class Propagation(NodeMethod[PropagationSettings]):
    """Node embeddings with no training: each node's features, beside their averages near it and far around it.

    `Propagation(device="auto", **settings)`; the settings are the fields of `PropagationSettings`.
    """

    name, title = "propagation", "Propagation"
    settings_type = PropagationSettings
    resolved_type = Resolved
    takes_parts = ()

    settings_: Resolved

    def resolve(self, inputs: Inputs) -> Resolved:
        s = self.settings
        widest = s.out_dim or (512 if len(inputs) < HUGE_FROM else 256)
        chosen = node_defaults(s, inputs, "multiscale", widest)
        columns = 3 * min(OWN_WIDTH, inputs.features.shape[1] + chosen["proximity_dim"]) + chosen["region_dim"]
        out_dim = s.out_dim or min(columns, widest)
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
        return knn_operator(self.scaled_features(inputs), min(self.settings_.k, len(inputs) - 1))

    def readout_operator(self, inputs: Inputs, of_encoder: SparseMatrix) -> SparseMatrix:
        return of_encoder
