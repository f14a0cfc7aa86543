"""FT-GCL's network and training step."""

import functools

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Sampler, SparseMatrix, channel_loss, elu_, linear, take_rows

from ...encoders import ConvolutionStack, Dense
from ...randomness import Draws
from ...scaling import Scaler
from ...training import Batch, Objective
from ..base import Network
from .settings import Resolved, View
from .views import cut, ranking

_VIEWS_KEPT = 16


class FtgclNetwork(Network):
    encoder: ConvolutionStack

    def __init__(self, num_features: int, s: Resolved) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        widths = [num_features, *[s.hidden_dim] * (s.num_layers - 1), s.out_dim]
        self.encoder = ConvolutionStack(s.encoder, widths, s.activation, s.init)
        self.head_in, self.head_out = (
            Dense.random(s.out_dim, s.proj_dim, s.init),
            Dense.random(s.proj_dim, s.out_dim, s.init),
        )


class FtgclObjective(Objective):
    def __init__(self, network: FtgclNetwork, graph: SparseMatrix, features: Matrix, s: Resolved) -> None:
        super().__init__()
        self.network, self.features, self.settings = network, features, s
        self.operator, self.sampler = (
            network.encoder.operator(graph, s.self_weight),
            Sampler(len(graph), graph.device, may_pad=True),
        )
        rankings = {view: ranking(view, graph, features, self.k_range(view)[1], s) for view in dict.fromkeys(s.views)}
        self.view = functools.lru_cache(_VIEWS_KEPT)(
            lambda view, k: network.encoder.operator(cut(rankings[view], k, s.direction), s.self_weight)
        )

    def k_range(self, view: View) -> tuple[int, int]:
        s = self.settings
        return (s.min_topology_k, s.topology_k) if view == "topology" else (s.min_k, s.k)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        s = self.settings
        return [torch.optim.Adam(self.parameters(), s.lr, weight_decay=s.weight_decay, fused=True)]

    def _encode(self, graphs: list[SparseMatrix], batch: Batch, draws: Draws) -> list[Tensor]:
        encoder, s = self.network.encoder, self.settings
        if batch.full_graph:
            return encoder([[graph] * s.num_layers for graph in graphs], self.features)
        outputs = []
        for graph in graphs:
            around = self.sampler.sample(graph, batch.nodes, s.fanouts, draws.seed())
            outputs += encoder([around.blocks_of(graph)], take_rows(self.features, around.nodes))
        return outputs

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s, head_in, head_out = self.settings, self.network.head_in, self.network.head_out
        view = s.views[batch.step % len(s.views)]
        graphs = [self.operator, self.view(view, draws.between(*self.k_range(view)))]
        on_graph, on_view = (elu_(linear(z, head_in.weight), head_in.bias) for z in self._encode(graphs, batch, draws))
        return channel_loss(
            on_graph,
            on_view,
            s.temperature,
            positive_in_denominator=s.positive_in_denominator,
            last_layer=(head_out.weight, head_out.bias),
        )
