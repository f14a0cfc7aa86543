"""The estimator for structural pre-training."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...errors import InputError
from ...graph_sets import Graphs, collect, is_collection
from ...graphs import to_adjacency
from ...inputs import Inputs
from ...objective import Objective, Schedule
from ...schema import graph_ids
from ...structure.block_model import generate_graphs
from ...structure.local import min_max_scaled, structural_features
from ..base import Method
from ..defaults import ogb_presets
from .corpus import training_corpus
from .encoder import TASKS
from .objective import StructuralNetwork, StructuralObjective
from .settings import StructuralSettings, resolve

_PIECES = {"batch_size": 512}
_PAPER = {"num_graphs": 900, "max_nodes": 2000, "batch_size": 32, "out_dim": 512, "lr": 0.001, "log_features": False}


class StructuralPretraining(Method[StructuralSettings]):
    """Learns an encoder of structure alone, on generated graphs or on yours. Features and weights are ignored.

    `StructuralPretraining(preset=None, device="auto", **settings)`; the settings are those of `StructuralSettings`.
    """

    name, title = "structural", "Structural pre-training"
    settings_type = StructuralSettings
    presets = ogb_presets(2, _PIECES, _PIECES) | {"paper-synthetic": _PAPER | {"steps": 2000, "self_weight": 0}}
    takes_collections = finishes_untrained = True
    takes_parts = ()

    network_: StructuralNetwork

    def inputs(self, graph: Graphs | None, features: Any = None) -> Inputs:
        if graph is None:
            raise InputError("structural pre-training needs a graph; with no data at all, fit generates its own")
        if is_collection(graph):
            shape = collect(graph, device=self.device, shape_only=True)
        else:
            adjacency = to_adjacency(graph, self.device, weighted=False)
            shape = Inputs(adjacency, torch.empty(0), structural=True, ids=graph_ids(graph))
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
        self.check_fitted()
        return dict(zip(TASKS, self.network_.encoder.mixtures.softmax(1).tolist(), strict=True))

    @torch.no_grad()
    def rank_nodes(self, graph: Graphs) -> Tensor:
        """(nodes, 4) scores that order nodes by eigenvector, betweenness, closeness and subgraph centrality."""
        self.check_fitted()
        if not self.settings_.rank_weight:
            raise InputError("this model was fitted with rank_weight=0, so it has not learned to rank")
        prepared, encoder = self.prepare(self.inputs(graph)), self.network_.encoder
        return self.network_.rank(encoder.for_tasks(encoder(prepared.graph, prepared.features))[1]).cpu()
