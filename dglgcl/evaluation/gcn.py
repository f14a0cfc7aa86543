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
from dglgcl_kernels import Matrix, Sampler, SparseMatrix, gather, reusing_memory, rounding_factors, spmm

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
    batch_size: Count = 4096
    """With more training labels, an epoch is one step on so many of them, with all their neighbours."""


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
    first, sampler, whole = gcn.layers[0], Sampler(len(graph), graph.device), [graph] * (c.num_layers - 1)
    # On a graph that does not change, the first layer's aggregation is needed only once.
    fixed = (spmm(graph, features), graph.row_sums()) if isinstance(features, Tensor) and not c.edge_drop else None

    train_rows = graph.take_rows(train) if len(train) <= c.batch_size else None

    def logits(nodes: Tensor | None, later: list[SparseMatrix], draws: Draws | None) -> Tensor:
        """The first layer is computed for `nodes`, or for all."""
        rows = graph if nodes is None or fixed else graph.take_rows(nodes)
        blocks = [drop_edges(block, c.edge_drop, draws) if draws else block for block in [rows, *later]]
        relu = gcn.relu_after(0, draws)
        if fixed:
            sums, degrees = (part if nodes is None else gather(part, nodes) for part in fixed)
            h = first.on_aggregate(sums, degrees, relu)
        else:
            h = first.convolve(blocks[0], features, relu)
        return gcn.later_layers(blocks[1:], h, draws)

    def loss(draws: Draws) -> Tensor:
        if train_rows is not None:
            return task.loss(logits(None, [*whole[1:], train_rows], draws), targets)
        some = draws.subset(len(train), c.batch_size).to(graph.device)
        around = sampler.sample(graph, train[some], [-1] * len(whole), 0)
        return task.loss(logits(around.nodes, around.blocks_of(graph), draws), targets[some])

    every = c.check_every * math.ceil(min(8, len(train) / c.batch_size))  # A check is a pass over all nodes.
    best, waited = Score(-math.inf, lambda: math.nan), 0
    with reusing_memory(), rounding_factors(train_rows is None), torch.enable_grad():
        for epoch in range(1, c.epochs + 1):
            optimizer.zero_grad()
            loss(Draws(seed, "classifier", epoch)).backward()
            optimizer.step()
            if train_rows is None:  # A falling rate averages the batches' noise out.
                optimizer.param_groups[0]["lr"] = 2 * c.lr * (1 - epoch / c.epochs)
            if epoch % every == 0 or epoch == c.epochs:
                with torch.no_grad():
                    score = task.score(logits(None, whole, None).__getitem__)
                best, waited = (score, 0) if score.merit > best.merit else (best, waited + 1)
                if waited >= c.patience:
                    break
    return best
