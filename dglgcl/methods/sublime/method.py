"""The SUBLIME estimator."""

from typing import ClassVar

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, SparseMatrix, unit_rows

from ..._dgl import dgl
from ...encoders.readout import ranges
from ...errors import InputError
from ...graphs import gcn_operator, to_dgl
from ...inputs import Inputs
from ...objective import Objective, Schedule
from ..node_level import NodeMethod
from .anchor import Anchor
from .free_structure import FreeStructure
from .given_structure import GivenStructure
from .metric_structure import MetricStructure
from .objective import SublimeNetwork, SublimeObjective
from .presets import PRESETS
from .settings import Resolved, SublimeSettings, resolve
from .structure import Structure

_ROWS_AT_ONCE = 16_384


class SUBLIME(NodeMethod[SublimeSettings]):
    """Learns a graph and node embeddings without labels: from features alone, or by refining a given graph.

    `SUBLIME(preset=None, device="auto", **settings)`; the settings are the fields of `SublimeSettings`.
    """

    name, title = "sublime", "SUBLIME"
    settings_type = SublimeSettings
    resolved_type = Resolved
    presets = PRESETS
    takes_parts = ("encoder", "sampler")
    finishes_untrained = True
    displaces: ClassVar = {"k": ("candidates",)}

    settings_: Resolved
    network_: SublimeNetwork

    @property
    def learned_graph_(self) -> dgl.DGLGraph:
        """Symmetric, normalised and with self-loops; the weights are in edata["w"]."""
        self.check_fitted()
        learned = self.network_.graph.matrix
        return to_dgl(learned.pattern, learned.values)

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs, "encoder" in self.parts)

    def new_network(self) -> SublimeNetwork:
        return SublimeNetwork(self.num_features_, self.settings_, self.parts.get("encoder"))

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        if self.settings_.mode == "inference":
            return None
        if inputs.adjacency is None:
            raise InputError("this model was fitted to refine a graph, so it needs one; graph is None")
        return inputs.adjacency

    @torch.no_grad()
    def _context(self, x: Matrix, given: SparseMatrix | None) -> Tensor | None:
        """Each node's own vector plus its two ranges. Nodes that are alike in all three are seldom a wrong pair."""
        if not (self.settings_.reads_context and self.network_.readout and given):
            return None
        own = self.network_.readout.basis(x)
        context = own.clone()
        for reached in ranges(own, gcn_operator(given), self.settings_.far_hops):
            for total, rows in zip(context.split(_ROWS_AT_ONCE), reached.split(_ROWS_AT_ONCE), strict=True):
                total += unit_rows(rows)
        return context

    def _structure(self, inputs: Inputs) -> Structure:
        s, given, x = self.settings_, self.given_graph(inputs), self.scaled_features(inputs)
        # Padding would copy sparse rows, become a GNN learner's seeds, and wake FGP's sparse optimiser.
        sampler = self.new_sampler(inputs, isinstance(x, Tensor) and s.learner in ("attentive", "mlp"))
        if s.learner == "fgp":
            return FreeStructure(x, given, s, sampler)
        if given is not None and s.fixes_graph:
            return GivenStructure(x, given, s, sampler)
        return MetricStructure(self.network_.learner, x, given, s, sampler, self._context(x, given))

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        s, given = self.settings_, self.given_graph(inputs)
        anchor = Anchor(SparseMatrix.identity(len(inputs.features), self.device) if given is None else given, s)
        return SublimeObjective(self.network_, self._structure(inputs), anchor, schedule)

    def _memory_advice(self) -> str:
        return f"{super()._memory_advice()}; lower k and candidates make the table of pairs smaller"

    def describe(self) -> str:
        s = self.settings_
        learner = "no learner, as reweighting and feature_weight are 0" if s.fixes_graph else f"{s.learner} learner"
        return f"SUBLIME {s.mode}, {learner}" + (", fixed anchor (tau=1)" if s.tau == 1 else "")

    def readout_operator(self, inputs: Inputs, of_encoder: SparseMatrix) -> SparseMatrix:
        return of_encoder

    def operator(self, inputs: Inputs) -> SparseMatrix:
        if self.was_fitted_on(inputs):
            return self.network_.graph.matrix
        if self.settings_.learner == "fgp":
            raise InputError(
                "the FGP learner belongs to the nodes it was fitted on, and this graph or these features differ; "
                "for new data, fit with learner='attentive' or 'mlp'"
            )
        if len(inputs.features) <= self.settings_.k:
            raise InputError(
                f"this model was fitted with k={self.settings_.k}, so it needs more nodes than {len(inputs.features)}"
            )
        return self._structure(inputs).final_graph()
