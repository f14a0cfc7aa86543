"""The estimator for structural pre-training."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from dglgcl._graph import to_adjacency
from dglgcl._inputs import Graphs, Inputs, collect, graph_ids, is_collection, unpacked_graph
from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import Picture
from dglgcl._utils.runtime import Runtime
from dglgcl.methods.base import Method, Options, fitted_copy, keywords_from, ogb_presets
from dglgcl.objective import Objective, Schedule
from dglgcl.structure.local import min_max_scaled, structural_features
from dglgcl.structure.random_graphs import generate_graphs

from .corpus import training_corpus
from .encoder import TASKS
from .objective import StructuralNetwork, StructuralObjective
from .picture import mixture_bars
from .ranking import held_out_graphs, ranking_correlations
from .settings import StructuralSettings, resolve

_PIECES = {"batch_size": 512}
_PAPER = {"num_graphs": 900, "max_nodes": 2000, "batch_size": 32, "out_dim": 512, "lr": 0.001, "log_features": False}


class _Arguments(StructuralSettings, Options):
    pass


class StructuralPretraining(Method[StructuralSettings]):
    """Learns an encoder of structure alone, on generated graphs or on yours. Features and weights are ignored.

    Hu et al., "Pre-Training Graph Neural Networks for Generic Structural Feature Extraction", 2019,
    <https://arxiv.org/abs/1905.13728>. On a graph with some edges deleted, the loss has three cross-entropies:

        link_weight * (was this edge deleted) + rank_weight * (which is more central) + cluster_weight * (which cluster)

    Examples:
        >>> graph = dglgcl.structure.block_model(300, 3, mean_degree=8, ratio=10, exponent=3)
        >>> dglgcl.StructuralPretraining(num_graphs=8, steps=5).fit().embed(graph).shape
        torch.Size([300, 64])
    """

    name, title = "structural", "Structural pre-training"
    settings_type = StructuralSettings
    presets = ogb_presets(2, _PIECES, _PIECES) | {"paper-synthetic": _PAPER | {"steps": 2000, "self_weight": 0}}
    takes_collections = finishes_untrained = generates_data = True
    reads_features = False
    takes_parts = ()

    network_: StructuralNetwork

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def inputs(self, graph: Graphs | None, features: Any = None) -> Inputs:
        if graph is None:
            raise InputError("structural pre-training needs a graph; with no data at all, fit generates its own")
        if is_collection(graph):
            shape = collect(graph, device=self.device, shape_only=True)
        else:
            graph = unpacked_graph(graph, {})[0]
            adjacency = to_adjacency(graph, self.device, weighted=False)
            shape = Inputs(adjacency, adjacency.values[:0], structural=True, ids=graph_ids(graph))
        return replace(
            shape, features=structural_features(shape.graph.pattern, self.settings.influence_hops).to(self.device)
        )

    def training_inputs(self, graph: Graphs | None, features: Any) -> Inputs:
        if graph is not None or features is not None:
            return self.inputs(graph)
        s = self.settings
        graphs = generate_graphs(s.num_graphs, s.min_nodes, s.max_nodes, seed=s.seed)
        return replace(self.inputs(graphs), clusters=torch.cat([part.ndata["block"] for part in graphs]))

    def resolve(self, inputs: Inputs) -> StructuralSettings:
        return resolve(self.settings, inputs)

    def new_network(self) -> StructuralNetwork:
        return StructuralNetwork(self.settings_)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        corpus = training_corpus(inputs, self.settings_, with_targets=schedule.epochs > 0)
        return StructuralObjective(self.network_, corpus, self.settings_, counts_graphs=inputs.members is not None)

    def prepare(self, inputs: Inputs) -> Inputs:
        x = min_max_scaled(inputs.features.to_dense(), inputs.members, self.settings_.log_features)
        return replace(inputs, adjacency=self.operator(inputs), features=x)

    @property
    def layer_mixtures_(self) -> dict[str, list[float]]:
        """For each task, the share that it reads of each block."""
        return dict(zip(TASKS, self.network_.encoder.mixtures.softmax(1).tolist(), strict=True))

    @torch.no_grad()
    def rank_nodes(self, graph: Graphs) -> Tensor:
        """(nodes, 4) scores that order nodes by eigenvector, betweenness, closeness and subgraph centrality."""
        if not self.settings_.rank_weight:
            raise InputError("this model was fitted with rank_weight=0, so it has not learned to rank")
        prepared, encoder = self.prepare(self.inputs(graph)), self.network_.encoder
        return self.network_.rank(encoder.for_tasks(encoder(prepared.graph, prepared.features))[1]).cpu()

    def scores_without_data(self, runtime: Runtime) -> dict[str, dict[str, float]] | None:
        if not self.settings_.rank_weight:
            return None
        graphs = held_out_graphs(self.settings)
        untrained = fitted_copy(self, self.inputs(graphs).using(runtime), epochs=0)
        return ranking_correlations({"trained": self.rank_nodes, "untrained": untrained.rank_nodes}, graphs)

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        return mixture_bars(self.layer_mixtures_, self.settings_.num_layers)
