"""The SUBLIME estimator."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dglgcl._graph import compare_graphs, gcn_operator
from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import Picture
from dglgcl._utils.runtime import Runtime
from dglgcl.encoders import OWN_WIDTH, ranges
from dglgcl.knn.search import knn_operator
from dglgcl.methods.base import GraphLearner, WithSampler, keywords_from, was_fitted_on
from dglgcl.objective import Objective, Schedule
from dglgcl_kernels import LazyRows, Matrix, SparseMatrix, unit_rows

from .anchor import Anchor
from .free_structure import FreeStructure
from .given_structure import GivenStructure
from .metric_structure import MetricStructure
from .objective import SublimeNetwork, SublimeObjective
from .presets import CLASSIFIERS, PRESETS
from .settings import Resolved, SublimeSettings, resolve
from .structure import Structure


class _Arguments(SublimeSettings, WithSampler):
    encoder: nn.Module | None = None
    """Your own encoder, which is called as `encoder(blocks, x)`."""


class SUBLIME(GraphLearner[SublimeSettings]):
    """Learns a graph and node embeddings without labels: from features alone, or by refining a given graph.

    Liu et al., "Towards Unsupervised Deep Graph Structure Learning", WWW 2022, <https://arxiv.org/abs/2201.06367>.
    With a and b the projected outputs on the anchor and on the learned graph, node i's loss, in both directions, is

        -cos(a_i, b_i) / temperature + log sum_{j != i} exp(cos(a_i, b_j) / temperature)

    Examples:
        >>> model = dglgcl.SUBLIME(k=5, steps=5).fit(None, torch.randn(300, 16))
        >>> model.learned_graph_.num_nodes()
        300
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

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def learned_matrix(self) -> SparseMatrix:
        return self.network_.graph.matrix

    @property
    def relation_weights_(self) -> dict[str, float]:
        """The factor that it learned for each relation's edges. They all start at 1."""
        if (weights := self.network_.relation_weights) is None:
            return {}
        return dict(zip(weights.schema.relations, weights.logarithms.exp().tolist(), strict=True))

    def plain_graph(self, inputs: Inputs) -> SparseMatrix:
        if given := self.given_graph(inputs):
            return gcn_operator(given)
        return knn_operator(self.scaled_features(inputs), self.settings_.k, self.settings_.metric, inputs.runtime)

    def classifier_settings(self) -> dict[str, Any]:
        return CLASSIFIERS.get(self.preset or "", {})

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs, "encoder" in self.parts)

    def bytes_read_in_steps(self, inputs: Inputs, settings: Resolved) -> int:
        """The context; 12 bytes for a pair of the table; and the anchor's 8, which take the given graph's place."""
        given = inputs.graph.num_entries if settings.mode == "refinement" else 0
        pairs, width = given + settings.k * len(inputs), min(inputs.features.shape[1], OWN_WIDTH)
        anchor = 8 * pairs - 4 * given if settings.tau < 1 else 0
        return 2 * len(inputs) * width * settings.reads_context + 12 * pairs + anchor

    def trains_in_pieces(self, inputs: Inputs, settings: Resolved) -> bool:
        return settings.learner != "fgp" and super().trains_in_pieces(inputs, settings)

    def finish_pieces(self, inputs: Inputs, last: Objective) -> None:
        self.network_.graph.set(self._structure(inputs).final_graph())

    def new_network(self) -> SublimeNetwork:
        return SublimeNetwork(self.num_features_, self.settings_, self.parts.get("encoder"), self.types_)

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        if self.settings_.mode == "inference":
            return None
        if inputs.adjacency is None:
            raise InputError("this model was fitted to refine a graph, so it needs one; graph is None")
        return inputs.adjacency

    @torch.no_grad()
    def _context(self, x: Matrix, given: SparseMatrix | None, runtime: Runtime) -> Matrix | None:
        """Each node's own vector plus its two ranges. Nodes that are alike in all three are seldom a wrong pair."""
        if not (self.settings_.reads_context and self.network_.readout and given):
            return None
        own, is_huge = self.network_.readout.basis(x, runtime), isinstance(x, LazyRows)
        near, far = ranges(own, gcn_operator(given), self.settings_.far_hops, runtime)

        def summed(start: int, stop: int) -> Tensor:
            return own[start:stop] + unit_rows(near[start:stop]) + unit_rows(far[start:stop])

        # Steps read it at random, so for huge features it is kept in half precision.
        dtype = torch.float16 if is_huge else torch.float32
        context = runtime.by_rows(own.device, len(own), own.shape[1], summed, dtype)
        return LazyRows(context, Tensor.float) if is_huge else context

    def _structure(self, inputs: Inputs) -> Structure:
        s, given, x = self.settings_, self.given_graph(inputs), self.scaled_features(inputs)
        # Padding would copy sparse rows, become a GNN learner's seeds, and wake FGP's sparse optimiser.
        sampler = self.new_sampler(inputs, isinstance(x, Tensor) and s.learner in ("attentive", "mlp"))
        if s.learner == "fgp":
            return FreeStructure(x, given, s, sampler, inputs.runtime)
        if given is not None and s.fixes_graph:
            return GivenStructure(x, given, s, sampler, inputs.runtime)
        context, weights = self._context(x, given, inputs.runtime), self.network_.relation_weights
        relations = None if weights is None else (weights, weights.of_entries(inputs))
        return MetricStructure(self.network_.learner, x, given, s, sampler, inputs.runtime, context, relations)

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
        if was_fitted_on(self, inputs):
            return self.learned_matrix()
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

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        given = inputs and inputs.adjacency
        caption = "The graph that SUBLIME learned" + (", beside the given one." if given else ".")
        return compare_graphs(
            "The learned graph", caption, {"learned graph": self.learned_matrix()}, given or None, labels
        )
