"""The FT-GCL estimator."""

from typing import Any, ClassVar

from torch import Tensor

from dglgcl_kernels import SparseMatrix

from ...encoders import Allocate
from ...encoders.convolutions import operator_for
from ...inputs import Inputs
from ...objective import Objective, Schedule
from ..node_level import NodeMethod
from .objective import FtgclNetwork, FtgclObjective
from .presets import PRESETS
from .settings import FtgclSettings, Resolved, resolve
from .views import rankings


class FTGCL(NodeMethod[FtgclSettings]):
    """Learns node embeddings without labels, from views that join nodes of like features or like surroundings.

    `FTGCL(preset=None, device="auto", **settings)`; the settings are the fields of `FtgclSettings`.
    """

    name, title = "ftgcl", "FT-GCL"
    settings_type = FtgclSettings
    resolved_type = Resolved
    presets = PRESETS
    takes_parts = ("encoder", "sampler")
    displaces: ClassVar = {"k": ("min_k",), "topology_k": ("min_topology_k",)}

    settings_: Resolved
    network_: FtgclNetwork

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs, "encoder" in self.parts)

    def new_network(self) -> FtgclNetwork:
        return FtgclNetwork(self.num_features_, self.settings_, self.parts.get("encoder"))

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        views = rankings(inputs.graph, lambda: self.scaled_features(inputs), self.settings_)
        return FtgclObjective(
            self.network_, self.prepare(inputs), views, self.settings_, self.new_sampler(inputs, may_pad=True)
        )

    def operator(self, inputs: Inputs) -> SparseMatrix:
        return operator_for(self.settings_.encoder, inputs.graph, self.settings_.self_weight)

    def encode(self, inputs: Inputs, nodes: Any = None, allocate: Allocate | None = None) -> Tensor:
        rows, center = super().encode(inputs, nodes, allocate), self.network_.center
        return rows if center is None else rows.sub_(center)
