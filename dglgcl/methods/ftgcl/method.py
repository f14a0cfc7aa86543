"""The FT-GCL estimator."""

from typing import ClassVar

from dglgcl_kernels import SparseMatrix

from ...inputs import Inputs
from ...training import Objective, Schedule
from ..base import Method
from .objective import FtgclNetwork, FtgclObjective
from .presets import PRESETS
from .settings import FtgclSettings, Resolved, resolve


class FTGCL(Method[FtgclSettings]):
    """Learns node embeddings without labels, from views that join nodes of like features or like surroundings.

    `FTGCL(preset=None, device="auto", **settings)`; the settings are the fields of `FtgclSettings`.
    """

    name, title = "ftgcl", "FT-GCL"
    settings_type = FtgclSettings
    resolved_type = Resolved
    presets = PRESETS
    displaces: ClassVar = {"k": ("min_k",), "topology_k": ("min_topology_k",)}

    settings_: Resolved
    network_: FtgclNetwork

    def _resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def _new_network(self) -> FtgclNetwork:
        return FtgclNetwork(self.num_features_, self.settings_)

    def _objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        features = self.network_.scaler(inputs.features)
        return FtgclObjective(self.network_, inputs.graph, features, self.settings_)

    def operator(self, inputs: Inputs) -> SparseMatrix:
        return self.network_.encoder.operator(inputs.graph, self.settings_.self_weight)
