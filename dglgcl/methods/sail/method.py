"""The SAIL estimator."""

from typing import Any

from torch import Tensor

from dglgcl._inputs import Inputs, Scaler
from dglgcl._utils.figures import Picture
from dglgcl.methods.base import Network, NodeMethod, WithSampler, encode, fitted_copy, keywords_from
from dglgcl.objective import Objective, Schedule

from .encoder import SailEncoder
from .objective import SailObjective
from .picture import smoothness
from .presets import PRESETS
from .settings import Resolved, SailSettings, resolve


class SailNetwork(Network):
    encoder: SailEncoder

    def __init__(self, num_features: int, s: Resolved) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        self.encoder = SailEncoder(num_features + s.proximity_dim, s.encoder_dim, s.hops, s.init)


class _Arguments(SailSettings, WithSampler):
    pass


class SAIL(NodeMethod[SailSettings]):
    """Node embeddings from one layer that is distilled into itself, with no labels and no augmentation.

    Yu et al., "SAIL: Self-Augmented Graph Contrastive Learning", AAAI 2022, <https://arxiv.org/abs/2009.00934>.
    With projected features f and propagated ones h, a neighbour j and a non-neighbour k of node i, the loss is

        -log sigmoid(psi(h_i, f_j) - psi(h_i, f_k)) + intra_weight * intra + inter_weight * inter

    where `intra` makes f rank other nodes as h does, and `inter` pulls both towards an earlier copy of the model.

    Examples:
        >>> graph = dglgcl.structure.block_model(300, 3, mean_degree=8, ratio=10, exponent=3)
        >>> dglgcl.SAIL(out_dim=64, steps=5).fit(graph).embed(graph).shape
        torch.Size([300, 64])
    """

    name, title = "sail", "SAIL"
    settings_type = SailSettings
    resolved_type = Resolved
    presets = PRESETS

    settings_: Resolved
    network_: SailNetwork

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def bytes_read_in_steps(self, inputs: Inputs, settings: Resolved) -> int:
        return 2 * inputs.features.numel() if isinstance(inputs.features, Tensor) and not settings.dropout else 0

    def new_network(self) -> SailNetwork:
        return SailNetwork(self.num_features_, self.settings_)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        sampler = self.new_sampler(inputs, may_pad=True)
        return SailObjective(
            self.network_.encoder, inputs.graph, self.prepare(inputs), self.settings_, schedule, sampler
        )

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        if inputs is None or vectors is None or not inputs.graph.pattern.num_entries:
            return None
        return smoothness(inputs, encode(fitted_copy(self, inputs, epochs=0), inputs), vectors)
