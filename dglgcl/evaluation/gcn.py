"""Scoring a graph: a new GCN learns the labels on it."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl.augment import drop_edges
from dglgcl.encoders import GCN
from dglgcl.settings import Count, NonNegative, Positive, Rate, Settings
from dglgcl_kernels import Matrix, SparseMatrix, reusing_memory, spmm

from .task import Score, Task


class Classifier(Settings):
    hidden_dim: Count = 64
    num_layers: Annotated[int, Field(ge=2)] = 2
    epochs: Count = 200
    lr: Positive = 0.01
    weight_decay: NonNegative | None = None
    """By default 0.07 over the number of training labels, which is the usual 5e-4 on Cora."""
    dropout: Rate = 0.5
    edge_drop: Rate = 0.0
    check_every: Count = 5
    patience: Count = 10
    """Checks without a gain before training stops."""


def gcn_score(graph: SparseMatrix, features: Matrix, task: Task, classifier: Classifier, seed: int) -> Score:
    """The GCN uses the weights of `graph` as they are. Validation labels pick its epoch."""
    c, train = classifier, task.split.train.to(graph.device)
    targets = task.targets(task.split.train).to(graph.device)
    with seeded_torch(seed):
        gcn = GCN([features.shape[1], *[c.hidden_dim] * (c.num_layers - 1), task.num_outputs], c.dropout).to(
            graph.device
        )
    decay = 0.07 / len(train) if c.weight_decay is None else c.weight_decay
    optimizer = torch.optim.Adam(gcn.parameters(), c.lr, weight_decay=decay, fused=True)
    first, middle, train_rows = gcn.layers[0], [graph] * (c.num_layers - 2), graph.take_rows(train)
    # On a graph that does not change, the first layer's aggregation is needed only once.
    fixed = (spmm(graph, features), graph.row_sums()) if isinstance(features, Tensor) and not c.edge_drop else None

    def logits(last_block: SparseMatrix, draws: Draws | None) -> Tensor:
        blocks = [drop_edges(b, c.edge_drop, draws) if draws else b for b in [graph, *middle, last_block]]
        relu = gcn.relu_after(0, draws)
        h = first.on_aggregate(*fixed, relu) if fixed else first.convolve(blocks[0], features, relu)
        return gcn.later_layers(blocks[1:], h, draws)

    best, waited = Score(-math.inf, lambda: math.nan), 0
    with reusing_memory(), torch.enable_grad():
        for epoch in range(1, c.epochs + 1):
            optimizer.zero_grad()
            predicted = logits(train_rows, Draws(seed, "classifier", epoch))
            task.loss(predicted, targets).backward()
            optimizer.step()
            if epoch % c.check_every == 0 or epoch == c.epochs:
                with torch.no_grad():
                    score = task.score(logits(graph, None).__getitem__)
                best, waited = (score, 0) if score.merit > best.merit else (best, waited + 1)
                if waited >= c.patience:
                    break
    return best
