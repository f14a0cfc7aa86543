"""The AutoGCL estimator."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from dglgcl._graph import dgl, fingerprint, to_dgl
from dglgcl._inputs import Graphs, Inputs, batched, collect, is_collection, with_labels
from dglgcl._training import Callback
from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import Picture
from dglgcl._utils.randomness import Draws
from dglgcl.methods.base import CheckpointsLike, NodeMethod, WithSampler, encode, keywords_from
from dglgcl.objective import Objective, Schedule
from dglgcl_kernels import HostSampler

from .features import prepare_collection
from .objective import AutoGclNetwork, AutoGclObjective
from .picture import actions_by_degree
from .presets import PRESETS
from .settings import AutoGclSettings, Resolved, resolve
from .views import DROP, action_logits, choose


class _Arguments(AutoGclSettings, WithSampler):
    pass


class AutoGCL(NodeMethod[AutoGclSettings]):
    """Learns its own augmentations. It embeds the graphs of a collection, or the nodes of one graph.

    Yin et al., "AutoGCL: Automated Graph Contrastive Learning via Learnable View Generators", AAAI 2022,
    <https://arxiv.org/abs/2109.10259>. With a and b the outputs on two of the original and its two views, and z
    every other row of both, the loss for row i is

        -cos(a_i, b_i) / temperature + log sum_z exp(cos(a_i, z) / temperature) + similarity_weight * agreement

    Examples:
        >>> graphs = dglgcl.structure.generate_graphs(20, min_nodes=20, max_nodes=40)
        >>> dglgcl.AutoGCL(hidden_dim=16, num_layers=2, steps=5).fit(graphs).embed(graphs).shape
        torch.Size([20, 32])
    """

    name, title = "autogcl", "AutoGCL"
    settings_type = AutoGclSettings
    resolved_type = Resolved
    presets = PRESETS
    takes_collections = takes_labels = finishes_untrained = True

    settings_: Resolved
    network_: AutoGclNetwork

    @keywords_from(_Arguments)
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    def inputs(self, graph: Graphs | None, features: Any) -> Inputs:
        """A model that was fitted on a collection takes one graph for a collection of one, as a last batch may be."""
        on_graphs = self._fit is not None and self.settings_.level == "graph" and graph is not None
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
        callbacks: Sequence[Callback] = (),
        warm_start: bool = False,
        progress: bool = False,
    ) -> "AutoGCL":
        """With `labels`, a class for each graph and -1 for unknown, it trains a classifier too."""
        options: dict[str, Any] = {"select": select, "checkpoints": checkpoints, "progress": progress}
        options |= {"callbacks": callbacks, "warm_start": warm_start}
        if labels is None:
            return super().fit(graph, features, **options)
        self._fit_on(lambda read: with_labels(read(graph, features), labels), **options)
        return self

    def resolve(self, inputs: Inputs) -> Resolved:
        return resolve(self.settings, inputs)

    def new_network(self) -> AutoGclNetwork:
        return AutoGclNetwork(self.num_features_, self.settings_)

    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        labels, earlier = fingerprint(inputs.labels), self.network_.labelled_with.cpu()
        if earlier.any() and not torch.equal(earlier, labels):  # A later score could not tell which it has seen.
            raise InputError("this model was fitted with labels, so a warm start needs the same ones")
        if inputs.labels is not None:
            self.network_.labelled_with = labels
        prepared = self.prepare(inputs)
        sampler = self.new_sampler(inputs) if "sampler" in self.parts else HostSampler(prepared.graph)
        return AutoGclObjective(self.network_, prepared, self.settings_, sampler)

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
        if self.network_.classifier is None:
            raise InputError("this model was fitted without labels, so it has no classifier")
        return self.network_.classifier(encode(self, self.inputs(graphs, features))).softmax(1).cpu()

    @torch.no_grad()
    def _logits(self, inputs: Inputs) -> Tensor:
        prepared = self.prepare(inputs)
        return torch.stack([action_logits(generator, prepared) for generator in self.network_.generators])

    def action_probabilities(self, graph: Graphs, features: Any = None) -> Tensor:
        """(2, nodes, 3): each generator's chances to keep, drop and mask each node, in the nodes' order."""
        return self._chances(self.inputs(graph, features))

    def _chances(self, inputs: Inputs) -> Tensor:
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

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        return None if inputs is None else actions_by_degree(inputs, self._chances)
