"""SUBLIME's training step."""

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, Neighborhood, SparseMatrix, contrastive_loss

from ...augment import drop_edges, mask_features
from ...encoders import GCN, ProjectionHead, blocks_of
from ...randomness import Draws
from ...training import Batch, Objective, Schedule
from .anchor import Anchor
from .settings import Resolved
from .structure import Structure


class SublimeObjective(Objective):
    def __init__(
        self,
        encoder: GCN,
        head: ProjectionHead,
        structure: Structure,
        anchor: Anchor,
        features: Matrix,
        settings: Resolved,
        schedule: Schedule,
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.structure, self.anchor = encoder, head, structure, anchor
        self.features, self.settings, self.schedule = features, settings, schedule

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
        s, anchor = self.settings, self.anchor.graph
        around = self.structure.sampler.sample(anchor, batch.seeds, s.fanouts, draws.seed(), s.edge_drop)
        anchor_view = self._project(around, around.estimate(around.of_entries(anchor.values)), s.anchor_mask, draws)
        learner_view = self._project(*self.structure.view(batch.seeds, draws), s.learner_mask, draws)
        if batch.full_graph:  # Blocks of negatives must be random, as a sampled batch already is.
            anchor_view, learner_view = (view.index_select(0, batch.nodes) for view in (anchor_view, learner_view))
        return contrastive_loss(
            anchor_view,
            learner_view,
            s.temperature,
            block_size=s.contrast_batch_size,
            symmetric=s.symmetric_loss,
            positive_in_denominator=s.positive_in_denominator,
        )

    def _project(self, around: Neighborhood, graph: SparseMatrix, mask_rate: float, draws: Draws) -> Tensor:
        x, columns = mask_features(self.features, around.nodes, mask_rate, draws)
        if around.nodes is None:  # The sampler has dropped a sample's edges already.
            graph = drop_edges(graph, self.settings.edge_drop, draws)
        return self.head(self.encoder(blocks_of(graph, around.reached), x, draws, columns))

    def after_step(self, step: int) -> None:
        if self.settings.tau < 1 and step % (self.settings.anchor_every * self.schedule.steps_per_epoch) == 0:
            self.anchor.update(self.structure.cached_graph())
