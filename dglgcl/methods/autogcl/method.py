"""The AutoGCL estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..._dgl import dgl
from ...errors import InputError
from ...features import fingerprint
from ...graph_sets import Graphs, batched, collect, is_collection
from ...graphs import to_dgl
from ...ids import whole_numbers
from ...inputs import Inputs
from ...objective import Objective, Schedule
from ...randomness import Draws
from ..base import CheckpointsLike
from ..node_level import NodeMethod
from .features import prepare_collection
from .objective import AutoGclNetwork, AutoGclObjective
from .presets import PRESETS
from .settings import MAX_CATEGORIES, AutoGclSettings, Resolved, resolve
from .views import DROP, action_logits, choose


def with_labels(inputs: Inputs, labels: Any) -> Inputs:
    if inputs.members is None:
        raise InputError("labels are for a collection of graphs; on one graph, fit without them and use finetune")
    classes = whole_numbers(labels, "labels").squeeze()
    if classes.shape != (len(inputs),):
        raise InputError(f"labels have shape {tuple(classes.shape)} for {len(inputs)} graphs")
    if len(classes[classes >= 0].unique()) < 2 or classes.max() >= MAX_CATEGORIES:
        raise InputError(f"labels need two or more classes from 0 to {MAX_CATEGORIES - 1}; a negative one is unknown")
    return replace(inputs, labels=classes.clamp(min=-1).to(inputs.graph.device))


class AutoGCL(NodeMethod[AutoGclSettings]):
    """Learns its own augmentations. It embeds the graphs of a collection, or the nodes of one graph.

    `AutoGCL(preset=None, device="auto", **settings)`; the settings are the fields of `AutoGclSettings`.
    """

    name, title = "autogcl", "AutoGCL"
    settings_type = AutoGclSettings
    resolved_type = Resolved
    presets = PRESETS
    takes_collections = finishes_untrained = True

    settings_: Resolved
    network_: AutoGclNetwork

    def inputs(self, graph: Graphs | None, features: Any) -> Inputs:
        """A model that was fitted on a collection takes one graph for a collection of one, as a last batch may be."""
        on_graphs = hasattr(self, "settings_") and self.settings_.level == "graph" and graph is not None
        return super().inputs([graph] if on_graphs and not is_collection(graph) else graph, features)

    def training_inputs(self, graph: Graphs | None, features: Any) -> Inputs:
        if is_collection(graph):
            return collect(graph, features, self.device)
        return super().training_inputs(graph, features)

    def fit(
        self,
        graph: Graphs | None = None,
        features: Any = None,
        *,
        labels: Any = None,
        select: Callable[["AutoGCL"], float] | None = None,
        checkpoints: CheckpointsLike = None,
        progress: bool = False,
    ) -> "AutoGCL":
        """With `labels`, a class for each graph and -1 for unknown, it trains a classifier too."""
        if labels is None:
            return super().fit(graph, features, select=select, checkpoints=checkpoints, progress=progress)
        return self._fit_in_place(
            lambda: with_labels(self.training_inputs(graph, features), labels), select, checkpoints, progress
        )

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def new_network(self) -> AutoGclNetwork:
        return AutoGclNetwork(self.num_features_, self.settings_)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        if inputs.labels is not None:
            self.network_.labelled_with = fingerprint(inputs.labels)
        return AutoGclObjective(self.network_, self.prepare(inputs), self.settings_, self.new_sampler(inputs))

    @property
    def embedding_dim_(self) -> int:
        return self.network_.width if self.settings_.level == "graph" else self.settings_.out_dim

    @property
    def encoder_dim_(self) -> int:
        return self.network_.width

    def prepare(self, inputs: Inputs) -> Inputs:
        on_graphs = self.settings_.level == "graph"
        if on_graphs != (inputs.members is not None):
            kind = "a collection, so it takes a list of graphs" if on_graphs else "one graph, so it takes no collection"
            raise InputError(f"this model was fitted on {kind}")
        self._check_features(inputs)
        return (
            prepare_collection(inputs, self.network_.scaler, self.settings_) if on_graphs else super().prepare(inputs)
        )

    @torch.no_grad()
    def predict(self, graphs: Graphs, features: Any = None) -> Tensor:
        """A row of class probabilities for each graph, from a model that was fitted with labels."""
        self.check_fitted()
        if self.network_.classifier is None:
            raise InputError("this model was fitted without labels, so it has no classifier")
        return self.network_.classifier(self.encode(self.inputs(graphs, features))).softmax(1).cpu()

    @torch.no_grad()
    def _logits(self, inputs: Inputs) -> Tensor:
        self.check_fitted()
        prepared = self.prepare(inputs)
        return torch.stack([action_logits(generator, prepared) for generator in self.network_.generators])

    def action_probabilities(self, graph: Graphs, features: Any = None) -> Tensor:
        """(2, nodes, 3): each generator's chances to keep, drop and mask each node, in the nodes' order."""
        return self.chances(self.inputs(graph, features))

    def chances(self, inputs: Inputs) -> Tensor:
        chances = self._logits(inputs).softmax(2).cpu()
        return torch.nn.functional.pad(chances, (0, 3 - chances.shape[2]))

    def views(self, graph: Graphs, features: Any = None, *, seed: int = 0) -> list[dgl.DGLGraph]:
        """A draw from each generator: every node, with 0, 1 or 2 for keep, drop or mask in ndata["action"].

        A collection comes back as a batched graph, without the edges of dropped nodes. On one graph, only the edges
        that leave them are gone.
        """
        inputs, draws, views = self.inputs(graph, features), Draws(seed, "views"), []
        whole, members = inputs.graph.pattern, inputs.members
        for logits in self._logits(inputs):
            actions = choose(logits, draws.gumbel(*logits.shape).to(self.device), members).argmax(1)
            present = actions != DROP
            pattern = whole.select(present[whole.indices] & (present[whole.rows] | (members is None)))[0]
            view = to_dgl(pattern)
            view.ndata["action"] = actions.cpu()
            views.append(view if members is None else batched(view, pattern, members.indptr))
        return views
