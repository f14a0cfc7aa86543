"""The SAIL estimator."""

from ...inputs import Inputs
from ...objective import Objective, Schedule
from ...scaling import Scaler
from ..network import Network
from ..node_level import NodeMethod
from .encoder import SailEncoder
from .objective import SailObjective
from .presets import PRESETS
from .settings import Resolved, SailSettings, resolve


class SailNetwork(Network):
    encoder: SailEncoder

    def __init__(self, num_features: int, s: Resolved) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        self.encoder = SailEncoder(num_features + s.proximity_dim, s.encoder_dim, s.hops, s.init)


class SAIL(NodeMethod[SailSettings]):
    """Learns node embeddings without labels or augmentation, with one layer that is distilled into itself.

    `SAIL(preset=None, device="auto", **settings)`; the settings are the fields of `SailSettings`.
    """

    name, title = "sail", "SAIL"
    settings_type = SailSettings
    resolved_type = Resolved
    presets = PRESETS

    settings_: Resolved
    network_: SailNetwork

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def new_network(self) -> SailNetwork:
        return SailNetwork(self.num_features_, self.settings_)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        sampler = self.new_sampler(inputs, may_pad=True)
        return SailObjective(
            self.network_.encoder, inputs.graph, self.prepare(inputs), self.settings_, schedule, sampler
        )
