"""FT-GCL's network and training step."""

import functools

import torch
from torch import Tensor, nn

from dglgcl._inputs import Inputs, Scaler
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import ConvolutionStack, CustomEncoder, Dense, operator_for
from dglgcl.methods.base import Network
from dglgcl.objective import Batch, Objective
from dglgcl_kernels import Sampler, SparseMatrix, channel_loss, elu_, linear, take_rows

from .settings import Resolved, View
from .views import cut

_VIEWS_KEPT = 16
_CENTRING_NODES = 4096


class FtgclNetwork(Network):
    center: Tensor | None

    def __init__(self, num_features: int, s: Resolved, own_encoder: nn.Module | None) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        inputs = num_features + s.proximity_dim
        if own_encoder is None:
            widths = [inputs, *[s.hidden_dim] * (s.num_layers - 1), s.encoder_dim]
            self.encoder = ConvolutionStack(s.encoder, widths, s.activation, s.init)
        else:
            self.encoder = CustomEncoder(own_encoder, inputs, s.encoder_dim, s.num_layers)
        self.head_in = Dense.random(s.encoder_dim, s.proj_dim, s.init)
        self.head_out = Dense.random(s.proj_dim, s.encoder_dim, s.init)
        self.register_buffer("center", torch.zeros(s.encoder_dim) if s.center else None)


class FtgclObjective(Objective):
    settings: Resolved

    def __init__(
        self, network: FtgclNetwork, prepared: Inputs, rankings: dict[View, Tensor], s: Resolved, sampler: Sampler
    ) -> None:
        super().__init__()
        self.network, self.settings, self.sampler = network, s, sampler
        self.operator, self.features = prepared.graph, prepared.features
        self.view = functools.lru_cache(_VIEWS_KEPT)(
            lambda view, k: operator_for(s.encoder, cut(rankings[view], k, s.direction), s.self_weight)
        )

    def _encode(self, graphs: list[SparseMatrix], batch: Batch, draws: Draws) -> list[Tensor]:
        encoder, s = self.network.encoder, self.settings
        if batch.full_graph:
            return encoder.on_each([[graph] * s.num_layers for graph in graphs], self.features, draws)
        outputs = []
        for graph in graphs:
            around = self.sampler.sample(graph, batch.nodes, s.fanouts, draws.seed())
            outputs += encoder.on_each([around.blocks_of(graph)], take_rows(self.features, around.nodes), draws)
        return outputs

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s, head_in, head_out = self.settings, self.network.head_in, self.network.head_out
        view = s.views[batch.number % len(s.views)]
        graphs = [self.operator, self.view(view, draws.between(*s.k_range(view)))]
        on_graph, on_view = (elu_(linear(z, head_in.weight), head_in.bias) for z in self._encode(graphs, batch, draws))
        loss = channel_loss(
            on_graph,
            on_view,
            s.temperature,
            positive_in_denominator=s.positive_in_denominator,
            last_layer=(head_out.weight, head_out.bias),
        )
        return self.total(**{f"{view}_view": loss})

    @torch.no_grad()
    def finish(self) -> None:
        if self.network.center is not None:
            draws = Draws(self.settings.seed, "center")
            nodes = draws.subset(len(self.operator), _CENTRING_NODES).to(self.operator.device)
            self.network.center.copy_(self._encode([self.operator], Batch(nodes, False), draws)[0].mean(0))
