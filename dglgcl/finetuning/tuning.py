"""Fine-tuning on the shared loop. Validation labels pick the epoch."""

import copy
import dataclasses
import math
from typing import Any

from torch import Tensor

from dglgcl._graph import fingerprint
from dglgcl._inputs import Inputs, unpacked_graph
from dglgcl._training import Checkpoints, History, Selection, Training
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress
from dglgcl._utils.randomness import seeded_torch
from dglgcl._utils.runtime import Runtime, running
from dglgcl.data import Dataset
from dglgcl.evaluation import Task
from dglgcl.evaluation.answers import Answers
from dglgcl.evaluation.graph_suite import check_same_labels, has_classifier
from dglgcl.evaluation.suite import check_test_unseen
from dglgcl.methods.base import CheckpointsLike, GraphLearner, Method, fit_of, fitted_copy, was_fitted_on
from dglgcl_kernels import reusing_memory

from .examples import Attributes, TaskName, attribute_table, checked_inputs, example_of, has_readout
from .network import Downstream
from .objective import Tuning
from .settings import FinetuneSettings
from .targets import link_task
from .tuned import FineTuned

PRETRAINING = "pretraining"
"""The folder, among the checkpoints, of a model that is pre-trained again."""
_CHECKS = 20


@dataclasses.dataclass(frozen=True)
class Job:
    """The checked arguments of `finetune`. `graph` lacks the edges that the link task holds out."""

    model: Method[Any]
    dataset: Dataset
    task: TaskName
    settings: FinetuneSettings
    graph: Any
    pairs: Tensor | None
    targets: Task
    inputs: Inputs
    attributes: Inputs | None

    @staticmethod
    def checked(model: Method[Any], dataset: Dataset, task: Any, split: int, settings: dict[str, Any]) -> "Job":
        s, task = FinetuneSettings.checked(settings), task or ("graph" if dataset.is_collection else "node")
        if task not in ("node", "link", "graph") or (task == "graph") != dataset.is_collection:
            kinds = "'graph' for a collection" if dataset.is_collection else "'node' or 'link' for one graph"
            raise InputError(f"task must be {kinds}, not {task!r}")
        fit_of(model)
        if task != "graph":
            graph, features = unpacked_graph(dataset.graph, dataset.features)
            dataset = dataclasses.replace(dataset, graph=graph, features=features)
        elif not model.takes_collections:
            raise InputError(f"{dataset.name} is a collection of graphs, and {model.title} takes one graph")
        graph, pairs, targets = link_task(graph, split) if task == "link" else (dataset.graph, None, Task(dataset))
        inputs = checked_inputs(model, task, graph, dataset.features)
        reads_attributes = s.attributes and not model.reads_features and task != "graph"
        attributes = attribute_table(model, graph, dataset.features) if reads_attributes else None
        return Job(model, dataset, task, s, graph, pairs, targets, inputs, attributes)

    def describe(self) -> dict[str, Any]:
        """All that the result depends on."""
        inputs, table, state = self.inputs, self.attributes, self.model.network_.state_dict()
        data = fingerprint(
            inputs.digest(with_graph=True),
            inputs.types.digest if inputs.types else None,
            inputs.members.indptr if inputs.members else None,
            inputs.edge_features,
            None if table is None else table.digest(with_graph=False),
            self.pairs,
        )
        weights = (tensor.numpy(force=True) for _, tensor in sorted(state.items()))
        return {
            "task": self.task,
            "start": digest_of(weights, self.model.settings_.model_dump()),
            "data": data.numpy().tobytes().hex(),
            "labels": self.targets.digest(),
            **self.settings.model_dump(),
        }

    def _without_leaks(self, inputs: Inputs, checkpoints: Checkpoints | None) -> Method[Any]:
        """Pre-training on this very data may have seen what is now held out."""
        model = self.model
        if self.task != "link":
            check_test_unseen(model, inputs, self.targets)
            if has_classifier(model) and was_fitted_on(model, inputs):
                check_same_labels(model, inputs, self.targets)
            return model
        if not was_fitted_on(model, model.inputs(self.dataset.graph, self.dataset.features)):
            return model
        if inner := copy.copy(checkpoints):
            inner.folder, inner.job = inner.folder / PRETRAINING, {}
        return fitted_copy(model, inputs, None, inner)

    def run(self, pretrained: bool, checkpoints: Checkpoints | None, runtime: Runtime) -> FineTuned:
        model, s, targets, inputs = self.model, self.settings, self.targets, self.inputs.using(runtime)
        saved = None
        if checkpoints:
            job = {"method": "finetune", "pretrained": pretrained, "ranks": runtime.ranks.count} | self.describe()
            saved = checkpoints.open(job, len(inputs), runtime)
        # Pre-training has shaped a readout and a learned graph too, so the baseline gets its own.
        refits = not pretrained and (has_readout(model) or isinstance(model, GraphLearner))
        if pretrained or refits:
            model = fitted_copy(model, inputs, epochs=0) if refits else self._without_leaks(inputs, checkpoints)
        with runtime.progress.task("Preparing"):
            with seeded_torch(s.seed):
                encoder = getattr(model.network_ if pretrained or refits else model.new_network(), "encoder", None)
            attributes = None if self.attributes is None else Attributes.of(self.attributes)
            with seeded_torch(s.seed):
                network = Downstream(model, encoder, targets.num_outputs, self.task == "link", attributes)
            network.freeze(s.freeze if pretrained else 0)
            objective = Tuning(model, network, example_of(model, inputs, self.attributes, self.pairs), targets, s)
            network.start(objective.example, targets)
        history, epoch = _train(objective, checkpoints, saved, runtime)
        score = objective.validate()
        answers = Answers.of(targets, None if self.task == "link" else self.dataset.class_names, score)
        return FineTuned(
            model, self.task, s, network, attributes, score, targets.metric, answers, targets.classes, history, epoch
        )


def _train(
    objective: Tuning, checkpoints: Checkpoints | None, saved: dict[str, Any] | None, runtime: Runtime
) -> tuple[History, int]:
    """Leaves the network at its best epoch."""
    schedule = objective.schedule(runtime.ranks.count)
    every = objective.settings.select_every or math.ceil(schedule.epochs / _CHECKS)
    selection = Selection(objective.network, lambda: objective.validate().merit, every)
    training = Training(objective, schedule, objective.wanted.device, runtime, selection, checkpoints)
    if saved:
        training.restore(saved)
    elif objective.network.probe:  # The probe stays unless an epoch beats it.
        selection.consider(0, True, runtime.ranks)
    return training.run(), selection.restore_best() or 0


def tuning_advice() -> str:
    return "load the model with device='cpu'"


def finetune(
    model: Method[Any],
    dataset: Dataset,
    task: TaskName | None = None,
    *,
    pretrained: bool = True,
    split: int = 0,
    checkpoints: CheckpointsLike = None,
    progress: bool | Progress = False,
    **settings: Any,
) -> FineTuned:
    """Train a copy of the model's encoder and a new head on the training labels. The model is not changed.

    The task is by default "graph" for a collection and else "node". With `pretrained=False` the same network starts
    from random weights and nothing is frozen, which is the baseline. `split` seeds the link task's edges.
    Training is saved in the folder `checkpoints` as it goes, and goes on from what is there.
    The settings are those of `FinetuneSettings`.
    """
    folder = Checkpoints.of(checkpoints)
    with running(progress, tuning_advice) as runtime, reusing_memory():
        return Job.checked(model, dataset, task, split, settings).run(pretrained, folder, runtime)
