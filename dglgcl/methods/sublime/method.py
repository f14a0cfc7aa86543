"""The SUBLIME estimator."""

from typing import ClassVar

import dgl

from dglgcl_kernels import SparseMatrix

from ...encoders import GCN, ProjectionHead
from ...errors import InputError
from ...graphs import to_dgl
from ...inputs import Inputs
from ...state import SparseState
from ...training import Objective, Schedule
from ..base import Method, Network
from .anchor import Anchor
from .free_structure import FreeStructure
from .given_structure import GivenStructure
from .learners import new_learner
from .metric_structure import MetricStructure
from .objective import SublimeObjective
from .presets import PRESETS
from .settings import Resolved, SublimeSettings, resolve
from .structure import Structure


class SublimeNetwork(Network):
    encoder: GCN

    def __init__(self, num_features: int, s: Resolved) -> None:
        super().__init__()
        self.encoder = GCN([num_features, *[s.hidden_dim] * (s.num_layers - 1), s.out_dim], s.dropout)
        self.head = ProjectionHead(s.out_dim, s.proj_dim)
        self.learner = new_learner(num_features, s)
        self.graph = SparseState(SparseMatrix.identity(1))


class SUBLIME(Method[SublimeSettings]):
    """Learns a graph and node embeddings without labels: from features alone, or by refining a given graph.

    `SUBLIME(preset=None, device="auto", **settings)`; the settings are the fields of `SublimeSettings`.
    """

    name, title = "sublime", "SUBLIME"
    settings_type = SublimeSettings
    resolved_type = Resolved
    presets = PRESETS
    displaces: ClassVar = {"k": ("candidates",)}

    settings_: Resolved
    network_: SublimeNetwork

    @property
    def learned_graph_(self) -> dgl.DGLGraph:
        """Symmetric, normalised and with self-loops; the weights are in edata["w"]."""
        self._check_fitted()
        learned = self.network_.graph.matrix
        return to_dgl(learned.pattern, learned.values)

    def _resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def _new_network(self) -> SublimeNetwork:
        return SublimeNetwork(self.num_features_, self.settings_)

    def _given(self, inputs: Inputs) -> SparseMatrix | None:
        if self.settings_.mode == "inference":
            return None
        if inputs.adjacency is None:
            raise InputError("this model was fitted to refine a graph, so it needs one; graph is None")
        return inputs.adjacency

    def _structure(self, inputs: Inputs) -> Structure:
        s, given = self.settings_, self._given(inputs)
        if s.learner == "fgp":
            return FreeStructure(inputs.features, given, s)
        if given is not None and s.keep_given and s.reweighting == s.feature_weight == 0:
            return GivenStructure(inputs.features, given, s)
        return MetricStructure(self.network_.learner, inputs.features, given, s)

    def _objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        network, s, given = self.network_, self.settings_, self._given(inputs)
        anchor = Anchor(SparseMatrix.identity(len(inputs.features), self.device) if given is None else given, s)
        return SublimeObjective(
            network.encoder, network.head, self._structure(inputs), anchor, inputs.features, s, schedule
        )

    def _memory_advice(self) -> str:
        return f"{super()._memory_advice()}; lower k and candidates make the table of pairs smaller"

    def describe(self) -> str:
        return f"SUBLIME {self.settings_.mode}, {self.settings_.learner} learner"

    def _needs_objective(self, schedule: Schedule) -> bool:
        return True

    def _finish(self, objective: SublimeObjective) -> None:
        self.network_.graph.set(objective.structure.final_graph())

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
