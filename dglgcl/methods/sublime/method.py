"""The SUBLIME estimator."""

from typing import ClassVar

from torch import Tensor

from dglgcl_kernels import SparseMatrix

from ..._dgl import dgl
from ...errors import InputError
from ...graphs import to_dgl
from ...inputs import Inputs
from ...objective import Objective, Schedule
from ..base import Method
from .anchor import Anchor
from .free_structure import FreeStructure
from .given_structure import GivenStructure
from .metric_structure import MetricStructure
from .objective import SublimeNetwork, SublimeObjective
from .presets import PRESETS
from .settings import Resolved, SublimeSettings, resolve
from .structure import Structure


class SUBLIME(Method[SublimeSettings]):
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
        return resolve(self.settings, inputs)

    def new_network(self) -> SublimeNetwork:
        return SublimeNetwork(self.num_features_, self.settings_, self.parts.get("encoder"))

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        if self.settings_.mode == "inference":
            return None
        if inputs.adjacency is None:
            raise InputError("this model was fitted to refine a graph, so it needs one; graph is None")
        return inputs.adjacency

    def _structure(self, inputs: Inputs) -> Structure:
        s, given = self.settings_, self.given_graph(inputs)
        # Padding would copy sparse rows, become a GNN learner's seeds, and wake FGP's sparse optimiser.
        sampler = self.new_sampler(inputs, isinstance(inputs.features, Tensor) and s.learner in ("attentive", "mlp"))
        if s.learner == "fgp":
            return FreeStructure(inputs.features, given, s, sampler)
        if given is not None and s.keep_given and s.reweighting == s.feature_weight == 0:
            return GivenStructure(inputs.features, given, s, sampler)
        return MetricStructure(self.network_.learner, inputs.features, given, s, sampler)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        s, given = self.settings_, self.given_graph(inputs)
        anchor = Anchor(SparseMatrix.identity(len(inputs.features), self.device) if given is None else given, s)
        return SublimeObjective(self.network_, self._structure(inputs), anchor, schedule)

    def _memory_advice(self) -> str:
        return f"{super()._memory_advice()}; lower k and candidates make the table of pairs smaller"

    def describe(self) -> str:
        return f"SUBLIME {self.settings_.mode}, {self.settings_.learner} learner"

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
