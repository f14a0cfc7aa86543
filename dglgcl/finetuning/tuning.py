"""Fine-tuning on the shared loop. Validation labels pick the epoch."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from dglgcl._graph import gcn_operator
from dglgcl._inputs import Names, check_features, column_names, in_column_order, in_node_order, row_numbers
from dglgcl._training import History, Selection, Training
from dglgcl._utils.devices import place
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl._utils.runtime import Runtime, running
from dglgcl.data import Dataset
from dglgcl.encoders import AdaptableEncoder, calibrating
from dglgcl.evaluation import Score, Task
from dglgcl.evaluation.graph_suite import check_same_labels, has_classifier
from dglgcl.evaluation.suite import check_test_unseen
from dglgcl.methods.base import Method, fitted_copy, was_fitted_on
from dglgcl.objective import Batch, Objective, Schedule
from dglgcl_kernels import reusing_memory

from .network import Downstream, Example
from .settings import FinetuneSettings
from .targets import link_task

TaskName = Literal["node", "link", "graph"]

MAX_NODE_VALUES = 2**28  # Nodes times width. One graph is fine-tuned whole.
_GRAPHS_AT_ONCE = 512
_CHECKS = 20


def _outputs(network: Downstream, example: Example, ids: Tensor) -> Tensor:
    parts = [ids] if example.prepared.members is None else ids.split(_GRAPHS_AT_ONCE)
    with torch.no_grad():
        return torch.cat([network(example, part.to(example.prepared.graph.device)) for part in parts]).cpu()


class _Tuning(Objective):
    def __init__(self, network: Downstream, example: Example, targets: Task, s: FinetuneSettings) -> None:
        super().__init__()
        self.network, self.example, self.targets, self.settings = network, example, targets, s
        train = targets.split.train
        self.ids, self.wanted = (t.to(example.prepared.graph.device) for t in (train, targets.targets(train)))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        s, named = self.settings, list(self.network.named_parameters())
        groups = [
            {"params": [p for name, p in named if name.startswith("encoder.") == inside], "lr": lr}
            for inside, lr in ((True, s.encoder_lr), (False, s.lr))
        ]
        return [torch.optim.Adam(groups, weight_decay=s.weight_decay, fused=True)]

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        outputs = self.network(self.example, self.ids[batch.nodes], self.settings.dropout, draws)
        return self.targets.loss(outputs, self.wanted[batch.nodes])

    def validate(self) -> Score:
        some = Draws(self.settings.seed, "calibration").subset(len(self.ids), _GRAPHS_AT_ONCE).to(self.ids.device)
        with calibrating(self.network):
            self.network(self.example, self.ids if self.example.prepared.members is None else self.ids[some])
        return self.targets.score(lambda ids: _outputs(self.network, self.example, ids))


class FineTuned:
    """A network for one task, at the epoch with the best validation score."""

    network_: Downstream
    score_: Score
    metric_: str
    history_: History
    selected_epoch_: int
    classes_: Tensor | None
    """The label of each column of `predict`; None unless the labels are classes."""
    feature_names_: Names | None

    def __init__(self, model: Method[Any], task: TaskName, settings: FinetuneSettings) -> None:
        self.model, self.task, self.settings = model, task, settings

    def _example(self, graph: Any, features: Any, pairs: Tensor | None) -> Example:
        model, attributes = self.model, None
        inputs = model.inputs(graph, features)
        if (inputs.members is not None) != (self.task == "graph"):
            raise InputError(
                f"the {self.task} task needs {'a collection of graphs' if self.task == 'graph' else 'one graph'}"
            )
        if not model.reads_features and self.settings.attributes and self.task != "graph":
            given = graph.ndata.get("feat") if features is None else features
            given = in_node_order(in_column_order(given, self.feature_names_), graph)
            attributes = None if given is None else place(check_features(given), model.device)
            if attributes is not None and len(attributes) != len(inputs):
                raise InputError(f"features have {len(attributes)} rows, but the graph has {len(inputs)} nodes")
        operator = None if attributes is None else gcn_operator(inputs.graph)
        return Example(model.prepare(inputs), attributes, None if pairs is None else pairs.to(model.device), operator)

    def _fit(self, encoder: AdaptableEncoder, freeze: int, example: Example, targets: Task, runtime: Runtime) -> None:
        s, whole = self.settings, example.prepared.members is None
        if whole and len(example.prepared) * self.model.encoder_dim_ > MAX_NODE_VALUES:
            most = MAX_NODE_VALUES // self.model.encoder_dim_
            raise InputError(f"one graph is fine-tuned whole, which at this width is limited to {most:,} nodes")
        with seeded_torch(s.seed):
            network = Downstream(encoder, self.model.encoder_dim_, targets.num_outputs, example, freeze)
        objective = _Tuning(network.to(self.model.device, torch.float32), example, targets, s)
        batches = {"batch_size": s.batch_size or (None if whole or s.full_graph else 32), "full_graph": whole}
        schedule = Schedule.of(s.model_copy(update=batches), len(objective.ids), runtime.ranks.count)
        every = s.select_every or math.ceil(schedule.epochs / _CHECKS)
        selection = Selection(network, lambda: objective.validate().merit, every)
        self.history_ = Training(objective, schedule, self.model.device, runtime, selection).run()
        self.network_, self.selected_epoch_ = network, selection.restore_best() or 0
        self.score_, self.metric_ = objective.validate(), targets.metric
        self.classes_, self._targets = targets.classes, targets

    def predict(self, graph: Any, features: Any = None, *, pairs: Any = None) -> Tensor:
        """For each node, graph, or one of the (2, m) `pairs`: each class's or label's probability, or the values."""
        if (pairs is None) == (self.task == "link") or (pairs is not None and len(pairs) != 2):
            raise InputError("pairs, two rows of node numbers, are needed for the link task and for no other")
        ends = None if pairs is None else torch.stack([row_numbers(row, graph.num_nodes(), "pairs") for row in pairs])
        example, weight = self._example(graph, features, ends), self.network_.attribute_weight
        width = 0 if weight is None else len(weight)
        if width != (0 if example.attributes is None else example.attributes.shape[1]):
            raise InputError(f"this network was fine-tuned with {width} features for a node")
        rows = len(example.prepared) if ends is None else ends.shape[1]
        return self._targets.predictions(_outputs(self.network_, example, torch.arange(rows)))


def _without_leaks(model: Method[Any], dataset: Dataset, graph: Any, targets: Task, runtime: Runtime) -> Method[Any]:
    """Pre-training on this very data may have seen what is now held out. `graph` lacks the held-out edges."""
    inputs = model.inputs(dataset.graph, dataset.features)
    if not was_fitted_on(model, inputs):
        return model
    if graph is not dataset.graph:
        return fitted_copy(model, model.inputs(graph, dataset.features).using(runtime))
    check_same_labels(model, inputs, targets)
    return model


def finetune(
    model: Method[Any],
    dataset: Dataset,
    task: TaskName | None = None,
    *,
    pretrained: bool = True,
    split: int = 0,
    progress: bool | Progress = False,
    **settings: Any,
) -> FineTuned:
    """Train a copy of the model's encoder and a new head on the training labels. The model is not changed.

    The task is by default "graph" for a collection and else "node". With `pretrained=False` the same network starts
    from random weights and nothing is frozen, which is the baseline. `split` seeds the link task's edges.
    The settings are those of `FinetuneSettings`.
    """
    s, task = FinetuneSettings.checked(settings), task or ("graph" if dataset.is_collection else "node")
    if task not in ("node", "link", "graph") or (task == "graph") != dataset.is_collection:
        kinds = "'graph' for a collection" if dataset.is_collection else "'node' or 'link' for one graph"
        raise InputError(f"task must be {kinds}, not {task!r}")
    if not isinstance(getattr(model.network_, "encoder", None), AdaptableEncoder):
        raise InputError(f"AutoGCL and structural models can be fine-tuned; score {model.title} with evaluate")
    graph, pairs = dataset.graph, None
    if task == "link":
        graph, pairs, targets = link_task(dataset.graph, split)
    else:
        targets = Task(dataset)
    with running(progress, lambda: "load the model with device='cpu'") as runtime, reusing_memory():
        if pretrained and task != "link" and model.selected_on_ is not None:
            check_test_unseen(model, model.inputs(dataset.graph, dataset.features), targets)
        if pretrained and (task == "link" or has_classifier(model)):
            model = _without_leaks(model, dataset, graph, targets, runtime)
        with seeded_torch(s.seed):
            encoder = (model.network_ if pretrained else model.new_network()).encoder
        assert isinstance(encoder, AdaptableEncoder)
        tuned = FineTuned(model, task, s)
        tuned.feature_names_ = column_names(dataset.features)
        tuned._fit(
            encoder, s.freeze if pretrained else 0, tuned._example(graph, dataset.features, pairs), targets, runtime
        )
    return tuned
