"""SUBLIME's network and training step."""

import torch
from torch import Tensor, nn

from dglgcl._graph import SparseState
from dglgcl._inputs import Scaler, TypeSchema
from dglgcl._utils.devices import start_reading
from dglgcl._utils.randomness import Draws
from dglgcl.augment import drop_edges, mask_features
from dglgcl.encoders import GCN, OWN_WIDTH, CustomEncoder, ProjectionHead
from dglgcl.methods.base import Network
from dglgcl.objective import Batch, Objective, Schedule
from dglgcl_kernels import Matrix, Neighborhood, SparseMatrix, contrastive_loss, gather, take_rows

from .anchor import Anchor
from .learners import new_learner
from .relations import RelationWeights
from .settings import Resolved
from .structure import Structure


class SublimeNetwork(Network):
    def __init__(
        self, num_features: int, s: Resolved, own_encoder: nn.Module | None, types: TypeSchema | None = None
    ) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        inputs = num_features + s.proximity_dim
        if own_encoder is None:
            self.encoder = GCN([inputs, *[s.hidden_dim] * (s.num_layers - 1), s.encoder_dim], s.dropout)
        else:
            self.encoder = CustomEncoder(own_encoder, inputs, s.encoder_dim, s.num_layers)
        self.head = ProjectionHead(s.encoder_dim, s.proj_dim)
        self.learner = new_learner(min(inputs, OWN_WIDTH) if s.reads_context else inputs, s)
        scores_edges = s.keep_given and s.learner != "fgp" and not s.fixes_graph
        self.relation_weights = RelationWeights(types) if types and types.relations and scores_edges else None
        self.graph = SparseState(SparseMatrix.identity(1))


class SublimeObjective(Objective):
    settings: Resolved

    def __init__(self, network: SublimeNetwork, structure: Structure, anchor: Anchor, schedule: Schedule) -> None:
        super().__init__()
        self.encoder, self.head, self.structure, self.anchor = network.encoder, network.head, structure, anchor
        self.features, self.settings, self.schedule = structure.features, structure.settings, schedule
        self._publish = network.graph.set

    def optimizers(self) -> list[torch.optim.Optimizer]:
        s = self.settings
        shared = torch.optim.Adam([*self.encoder.parameters(), *self.head.parameters()], s.lr, fused=True)
        if s.learner == "fgp" and self.schedule.batch_size:  # A step must not touch every pair.
            return [shared, torch.optim.SparseAdam(list(self.structure.parameters()), s.learner_lr)]
        shared.add_param_group({"params": list(self.structure.parameters()), "lr": s.learner_lr})
        return [shared]

    def before_epoch(self, epoch: int, order: Tensor, draws: Draws) -> None:
        self.structure.choose_pairs(epoch * self.schedule.steps_per_epoch, order, draws)
        if self.schedule.batch_size:
            self.structure.cache_weights(draws)

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s, anchor, features = self.settings, self.anchor.graph, self.features
        near = self.structure.sampler.sample(anchor, batch.seeds, s.fanouts, draws.seed(), s.edge_drop)
        masked = start_reading(features, lambda: mask_features(features, near.nodes, s.anchor_mask, draws))
        around = self.structure.sample(batch.seeds, draws)
        rows = start_reading(features, lambda: take_rows(features, around.nodes))
        anchor_view = self._project(near, near.estimate_of(anchor), *masked(), draws)
        learned = self.structure.view(around, rows(), draws)
        learner_view = self._project(around, learned, *mask_features(rows(), None, s.learner_mask, draws), draws)
        if batch.full_graph:  # Blocks of negatives must be random, as a sampled batch already is.
            anchor_view, learner_view = (gather(view, batch.nodes) for view in (anchor_view, learner_view))
        loss = contrastive_loss(
            anchor_view,
            learner_view,
            s.temperature,
            block_size=s.contrast_batch_size,
            bfloat16=s.bfloat16,
            symmetric=s.symmetric_loss,
            positive_in_denominator=s.positive_in_denominator,
        )
        return self.total(contrast=loss)

    def _project(
        self, around: Neighborhood, graph: SparseMatrix, x: Matrix, columns: Tensor | None, draws: Draws
    ) -> Tensor:
        if around.nodes is None:  # The sampler has dropped a sample's edges already.
            graph = drop_edges(graph, self.settings.edge_drop, draws)
        return self.head(self.encoder(around.blocks(graph), x, draws, columns))

    def after_step(self, steps: int) -> None:
        if self.settings.tau < 1 and steps % self.settings.anchor_every == 0:
            self.anchor.update(self.structure.cached_graph())

    def finish(self) -> None:
        self._publish(self.structure.final_graph())
