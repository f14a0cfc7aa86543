"""The supervised loss, for the shared loop."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import calibrating
from dglgcl.evaluation import Score, Task
from dglgcl.methods.base import Method
from dglgcl.objective import DEFAULT_BATCH_SIZE, Batch, Objective, Schedule
from dglgcl_kernels import HostSampler

from .examples import Example
from .network import GRAPHS_AT_ONCE, Downstream, Sample
from .settings import FinetuneSettings

MAX_NODE_VALUES = 2**28  # Nodes times width. A larger graph is sampled.
_GRAPHS_IN_A_STEP, _FANOUT = 32, 10


def _is_large(model: Method[Any], example: Example) -> bool:
    width = model.encoder_dim_ or model.embedding_dim_
    return example.prepared.members is None and len(example.prepared) * width > MAX_NODE_VALUES


def _sample(model: Method[Any], example: Example) -> Sample:
    if not model.reads_features:
        most = MAX_NODE_VALUES // model.encoder_dim_
        raise InputError(
            f"a structural model is fine-tuned on the whole graph, which at this width is limited to {most:,} nodes; "
            "full_graph=True lifts the limit"
        )
    graph, hops = example.prepared.graph, model.network_.encoder.hops
    sampler, fanouts = HostSampler(graph), getattr(model.settings_, "fanouts", None) or [_FANOUT] * hops
    return lambda seeds, draws: sampler.sample(graph, seeds, fanouts[-hops:], draws.seed())


class Tuning(Objective):
    def __init__(
        self, model: Method[Any], network: Downstream, example: Example, targets: Task, s: FinetuneSettings
    ) -> None:
        super().__init__()
        self.network, self.example, self.targets, self.settings = network, example, targets, s
        train = targets.split.train
        self.ids, self.wanted = train, targets.targets(train).to(model.device)
        self.sampled = not s.full_graph and _is_large(model, example)
        self.sample = _sample(model, example) if self.sampled and network.encoder else None

    def schedule(self, ranks: int) -> Schedule:
        s, on_graphs = self.settings, self.example.prepared.members is not None
        default = _GRAPHS_IN_A_STEP if on_graphs else DEFAULT_BATCH_SIZE if self.sampled else None
        size = s.batch_size or (None if s.full_graph else default)
        return Schedule.of(s.model_copy(update={"batch_size": size, "full_graph": not size}), len(self.ids), ranks)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        s, named = self.settings, list(self.network.named_parameters())
        groups = [
            {"params": [p for name, p in named if name.startswith("encoder.") == inside], "lr": lr}
            for inside, lr in ((True, s.encoder_lr), (False, s.lr))
        ]
        return [torch.optim.Adam(groups, weight_decay=s.weight_decay, fused=True)]

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        outputs = self.network(self.example, self.ids[batch.on_host], self.settings.dropout, draws, self.sample)
        return self.targets.loss(outputs, self.wanted[batch.nodes])

    def validate(self) -> Score:
        ids, on_graphs = self.ids, self.example.prepared.members is not None
        if on_graphs or self.sampled:
            count = GRAPHS_AT_ONCE if on_graphs else DEFAULT_BATCH_SIZE
            ids = ids[Draws(self.settings.seed, "calibration").subset(len(ids), count)]
        with calibrating(self.network):
            self.network(self.example, ids, sample=self.sample)
        return self.targets.score(partial(self.network.infer, self.example))
