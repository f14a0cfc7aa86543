"""The FT-GCL estimator."""

from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor, nn

from dglgcl._graph import compare_graphs
from dglgcl._inputs import Inputs
from dglgcl._utils.figures import Picture
from dglgcl.encoders import Layer, operator_for
from dglgcl.methods.base import NodeMethod, WithSampler, keywords_from
from dglgcl.objective import Objective, Schedule
from dglgcl_kernels import SparseMatrix

from .objective import FtgclNetwork, FtgclObjective
from .presets import PRESETS
from .settings import FtgclSettings, Resolved, resolve
from .views import cut, rankings


class _Arguments(FtgclSettings, WithSampler):
    encoder: Layer | nn.Module = Field(default="gcn", description=FtgclSettings.model_fields["encoder"].description)  # type: ignore[assignment]


class FTGCL(NodeMethod[FtgclSettings]):
    """Node embeddings without labels, from views that join nodes of like features or like surroundings.

    Zhuo and Tan, 2021, <https://arxiv.org/abs/2106.03723>.
    With a and b the projected outputs on the graph and on a view, the loss for each column c, in both directions, is

        -cos(a_c, b_c) / temperature + log sum_{d != c} exp(cos(a_c, b_d) / temperature)

    Examples:
        >>> graph = dglgcl.structure.block_model(300, 3, mean_degree=8, ratio=10, exponent=3)
        >>> dglgcl.FTGCL(out_dim=64, steps=5).fit(graph).embed(graph).shape
        torch.Size([300, 64])
    """

    name, title = "ftgcl", "FT-GCL"
    settings_type = FtgclSettings
    resolved_type = Resolved
    presets = PRESETS
    takes_parts = ("encoder", "sampler")
    displaces: ClassVar = {"k": ("min_k",), "topology_k": ("min_topology_k",)}

    settings_: Resolved
    network_: FtgclNetwork

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs, "encoder" in self.parts)

    def new_network(self) -> FtgclNetwork:
        return FtgclNetwork(self.num_features_, self.settings_, self.parts.get("encoder"))

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        views = rankings(inputs, self.scaled_features, self.settings_)
        return FtgclObjective(
            self.network_, self.prepare(inputs), views, self.settings_, self.new_sampler(inputs, may_pad=True)
        )

    def operator(self, inputs: Inputs) -> SparseMatrix:
        return operator_for(self.settings_.encoder, inputs.graph, self.settings_.self_weight)

    def encode_nodes(self, inputs: Inputs, rows: Tensor | None) -> Tensor:
        vectors, center = super().encode_nodes(inputs, rows), self.network_.center
        return vectors if center is None else inputs.runtime.fill(vectors, lambda *rows: vectors[slice(*rows)] - center)

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        if inputs is None:
            return None
        ranked = rankings(inputs, self.scaled_features, self.settings_, self.history_.ranks)
        views = {f"{view} view": cut(ids, ids.shape[1], self.settings_.direction) for view, ids in ranked.items()}
        caption = "FT-GCL contrasts the given graph with these views, each shown at its largest k."
        return compare_graphs("The views", caption, views, inputs.graph, labels)
